"""Static word vectors, read from word2vec, GloVe, fastText or gensim files, compressed or not."""

import re
import shutil
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any
from zipfile import ZipFile

import numpy as np
from pydantic import Field

from placeprobe.arrays import Floats
from placeprobe.errors import ConfigError, ModelError, VisibleWarning, warn
from placeprobe.vectors.source import Lookup, reading_vectors

#: What may join the words of a name in a file's keys, as in New_York.
SEPARATORS = ("_", " ", "-")
#: Matches the prefix of keys such as ENTITY/Rome, /c/en/rome and en:Rome.
KEY_PREFIX = re.compile(r".*[/:]")
#: The first bytes of a pickle (gensim's own format) and of a fastText binary.
PICKLE, FASTTEXT = b"\x80", b"\xba\x16\x4f\x2f"
ZIP = b"PK\x03\x04"
BYTE_ORDER_MARK = b"\xef\xbb\xbf"
#: Patterns that match the start of files that cannot be read, and what to tell the user of each.
UNSUPPORTED_FORMATS = {
    ZIP: "it holds a zip archive. Unpack it, and give the file of vectors inside",
    rb"\x93NUMPY": "it is a NumPy array without names. Save an .npz with `names` and `vectors`",
    rb"GGUF": "it is a GGUF file. Give the model's hub id, or its folder from `save_pretrained`",
    rb"\xff\xfe": "it is encoded in UTF-16. Save it as UTF-8",
    rb"[^\0\r]+ [-\d.]+\r[^\0\n]+\Z": "its lines end in carriage returns. Save it with line feeds",
}
SUPPORTED_FORMATS = (
    "Give a complete word2vec, GloVe, fastText or gensim file. For a transformer, give its folder."
)


@dataclass(frozen=True)
class Words:
    """The part of a file of word vectors that is kept in memory."""

    keys: list[str]  # Every key in the file.
    vectors: dict[str, Floats]  # Only the vectors that were asked for.
    width: int


class Static(Lookup):
    """Word vectors in which each name is looked up as a single key."""

    lowercase: bool = False
    #: What joins the words of a name. By default, the separator that finds the most names is used.
    separator: str | None = None
    prefix: str | None = Field(default=None, exclude_if=lambda prefix: prefix is None)
    trust_remote_code: bool = Field(default=False, exclude=True)

    def check(self, path: str) -> None:
        """Refuse a pickle that the user has not trusted, since opening one can run any code."""
        if self.trust_remote_code or not Path(path).is_file():
            return
        with reading_vectors(path, "word vectors", SUPPORTED_FORMATS), _open(path) as file:
            start = file.read(4).removeprefix(BYTE_ORDER_MARK)
        if start.startswith(PICKLE):
            raise ConfigError(  # A ModelError would let an optional model be skipped.
                f"{path} is in gensim's own format, a pickle, and opening it can run any code. If "
                "you trust where it came from, give it an entry in `model_catalog` with "
                "`trust_remote_code: true`. Otherwise ask for the vectors in word2vec's format."
            )

    def vectors(self, path: str, names: Sequence[str]) -> Floats:
        self.check(path)
        spellings = self._spellings(names, self.lowercase, self.prefix or "")
        with reading_vectors(path, "word vectors", SUPPORTED_FORMATS):
            words = _read_file(path, set().union(*spellings))
        keys = max(spellings, key=lambda keys: sum(key in words.vectors for key in keys))
        found = np.full((len(names), words.width), np.nan, np.float32)
        for row, key in enumerate(keys):
            if key in words.vectors:
                if not (np.abs(words.vectors[key]) <= np.finfo(np.float32).max).all():
                    raise ModelError(
                        f"{path}: the vector of {names[row]!r} is not finite in float32. "
                        "Correct that vector, or remove it from the file."
                    )
                found[row] = words.vectors[key]
        missing = [name for name, key in zip(names, keys, strict=True) if key not in words.vectors]
        if missing and (advice := self._advice(words, names, missing)):
            message = f"{path} has {len(names) - len(missing):,} of {len(names):,} names. {advice}"
            warn(message, VisibleWarning)
        return found

    def _spellings(self, names: Sequence[str], lowercase: bool, prefix: str) -> list[list[str]]:
        """Return the keys to look up: for each possible separator, one key for each name."""
        phrases = [(name.lower() if lowercase else name).split() for name in names]
        separators = SEPARATORS if self.separator is None else [self.separator]
        return [[prefix + each.join(phrase) for phrase in phrases] for each in separators]

    def _advice(self, words: Words, names: Sequence[str], missing: list[str]) -> str | None:
        """Return a hint on how to find the missing names, or None if there is none to give.

        It suggests the `prefix` and `lowercase` that would find over twice as many names. Failing
        that, it checks whether the missing names are in the file, but not in UTF-8.
        """
        matches: Counter[tuple[str, bool]] = Counter()
        for lowercase in (False, True):
            unprefixed = set().union(*self._spellings(names, lowercase, ""))
            for key in words.keys:
                prefix = match[0] if (match := KEY_PREFIX.match(key)) else ""
                if key.removeprefix(prefix) in unprefixed:
                    matches[prefix, lowercase] += 1
        for (prefix, lowercase), count in matches.most_common(1):
            changes = [f"`prefix: {prefix!r}`"] if prefix != (self.prefix or "") else []
            if lowercase != self.lowercase:
                changes.append(f"`lowercase: {str(lowercase).lower()}`")
            if changes and count > 2 * (len(names) - len(missing)):
                return f"With {' and '.join(changes)} in the model's entry, it has about {count:,}."
        garbled = {key for key in words.keys if "\ufffd" in key}
        absent = chain(*self._spellings(missing, self.lowercase, self.prefix or ""))
        if any(re.sub(r"[^\0-\x7f]", "\ufffd", key) in garbled for key in absent):
            return "Some of the missing names are there in another encoding. Save it as UTF-8."
        return None


@contextmanager
def _open(path: str) -> Iterator[IO[bytes]]:
    """Open a file, or the one file in a zip archive. Decompress it if its suffix calls for that."""
    import smart_open

    if _is_zip(path):
        with ZipFile(path) as archive, archive.open(_only_file(archive)) as file:
            yield file
    else:  # A relative path may look like a URL.
        with smart_open.open(str(Path(path).absolute()), "rb") as file:
            yield file


def _is_zip(path: str) -> bool:
    with Path(path).open("rb") as file:
        return file.read(len(ZIP)) == ZIP


def _only_file(archive: ZipFile) -> str:
    """Return the name of the archive's one file, apart from hidden files such as macOS adds."""
    files = (each.filename for each in archive.infolist() if not each.is_dir())
    names = [name for name in files if not Path(name).name.startswith(".")]
    if len(names) != 1:
        raise ModelError(
            f"{archive.filename} is a zip archive of {len(names)} files, such as {names[:4]}. "
            "Unpack it, and give the one file of vectors that you want."
        )
    return names[0]


@contextmanager
def _unpacked(path: str) -> Iterator[str]:
    """Yield the path of a temporary copy of the file's decompressed content."""
    with TemporaryDirectory() as folder:
        with _open(path) as packed, Path(folder, "vectors").open("wb") as copy:
            shutil.copyfileobj(packed, copy)
        yield copy.name


def _read_file(path: str, wanted: Collection[str]) -> Words:
    """Detect the file's format from its content, and read the vectors of the `wanted` keys.

    If a key occurs twice, its first vector is used, as in gensim.
    """
    with _open(path) as file:
        first = file.readline(1 << 20).removeprefix(BYTE_ORDER_MARK)
        second = file.readline(1 << 20)
        for pattern, problem in UNSUPPORTED_FORMATS.items():
            if re.match(pattern, first):
                raise ModelError(f"{path} cannot be read as word vectors: {problem}.")
        fields = first.split()
        if len(fields) == 2 and all(field.isdigit() for field in fields):  # word2vec's header
            promised, width = map(int, fields)
            if _is_text(second, width):
                words = _parse_text(enumerate(chain([second], file), 2), width, wanted)
                if (count := len(words.keys)) != promised:
                    raise ValueError(f"line 1 promises {promised} words, and there are {count}")
                return words
        elif not first.startswith((PICKLE, FASTTEXT)):  # GloVe's text has no header.
            width = _count_numbers(first)
            return _parse_text(enumerate(chain([first, second], file), 1), width, wanted)
    table = _load_with_gensim(str(Path(path).absolute()), first)
    vectors = {key: table[key] for key in wanted if key in table.key_to_index}
    return Words([str(key) for key in table.index_to_key], vectors, table.vector_size)


def _load_with_gensim(path: str, first_line: bytes) -> Any:
    """Return the KeyedVectors in a gensim pickle, a fastText binary or a word2vec binary."""
    from gensim.models import KeyedVectors, fasttext
    from gensim.utils import SaveLoad

    # gensim reads no zip archive, and reads fastText's format only uncompressed.
    is_compressed = Path(path).suffix in (".gz", ".bz2", ".xz")
    if _is_zip(path) or (is_compressed and first_line.startswith(FASTTEXT)):
        with _unpacked(path) as copy:
            return _load_with_gensim(copy, first_line)
    if first_line.startswith(PICKLE):
        saved = SaveLoad.load(path)
        return getattr(saved, "wv", saved)
    if first_line.startswith(FASTTEXT):
        return fasttext.load_facebook_vectors(path)
    # The original word2vec truncates long keys, sometimes in the middle of a UTF-8 character.
    return KeyedVectors.load_word2vec_format(path, binary=True, unicode_errors="replace")


def _parse_text(lines: Iterable[tuple[int, bytes]], width: int, wanted: Collection[str]) -> Words:
    """Parse numbered lines that each hold a key and then `width` numbers.

    The key is everything before those numbers, so it may hold spaces, which gensim does not allow.
    """
    if width < 1:
        raise ValueError("its lines are not a word and numbers separated by spaces")
    words, too_long = Words([], {}, width), {}
    for number, line in lines:
        if not line.strip():
            continue
        start, *numbers = (b"." + line).rsplit(None, width)  # The dot keeps a key that is a space.
        key = start[1:].decode(errors="replace")
        if len(numbers) < width:
            raise ValueError(f"line {number} has {len(numbers)} numbers and not {width}")
        words.keys.append(key)
        if key in wanted and key not in words.vectors:
            if not all(map(_is_number, numbers)):
                raise ValueError(f"line {number} has text among its numbers")
            words.vectors[key] = np.array(list(map(float, numbers)))
        elif " " in key and (extra := _count_numbers(start)):
            too_long[key.rsplit(None, extra)[0]] = f"line {number} has {width + extra} numbers"
    # A key such as "Route 66" looks like "Route" with one number too many. It is taken for an
    # error only if "Route" is wanted and has no line of its own.
    for key, problem in too_long.items():
        if key in wanted and key not in words.vectors:
            raise ValueError(f"{problem} and not {width}")
    return words


def _count_numbers(line: bytes) -> int:
    """Count the numbers at the end of a line. Its first field is a key, and is never counted."""
    return len(list(takewhile(_is_number, reversed(line.split()[1:]))))


def _is_number(text: bytes) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _is_text(line: bytes, width: int) -> bool:
    """Return whether the key is followed by text, even malformed, rather than binary float32s."""
    rest = line.partition(b" ")[2].rstrip()
    is_printable = len(rest) >= 2 * width - 1 and re.fullmatch(rb"[ -~]+", rest)
    return bool(is_printable) or _count_numbers(line) >= min(width, 2)
