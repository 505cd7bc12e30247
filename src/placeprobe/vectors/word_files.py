"""Files of word vectors: word2vec's, GloVe's, fastText's and gensim's, compressed or not."""

import re
import shutil
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import chain, takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from placeprobe.arrays import Floats

PICKLE, FASTTEXT = b"\x80", b"\xba\x16\x4f\x2f"
BYTE_ORDER_MARK = b"\xef\xbb\xbf"
OTHER_FORMATS = {
    b"PK\x03\x04": "it is a zip archive. Unpack it, and give the file of vectors",
    b"\x93NUMPY": "it is an array with no names. Save an .npz with `names` and `vectors`",
    b"GGUF": "it is a GGUF file. Give the model's hub id, or its folder from `save_pretrained`",
    b"\xff\xfe": "it is in UTF-16. Save it as UTF-8",
}


class OtherFormat(ValueError):
    """Its message has the cure."""


@dataclass(frozen=True)
class Words:
    keys: list[str]  # all that the file has
    vectors: dict[str, Floats]  # of those that were wanted
    width: int


def is_pickle(path: Path) -> bool:
    """gensim's own format is one, and opening a pickle can run any code."""
    with _open(str(path.absolute())) as file:
        return bool(file.read(4).removeprefix(BYTE_ORDER_MARK).startswith(PICKLE))


def read_words(path: Path, wanted: Collection[str]) -> Words:
    """Of a key that stands twice the first counts, as in gensim."""
    with _open(str(path.absolute())) as file:
        first = file.readline(1 << 20).removeprefix(BYTE_ORDER_MARK)
        second = file.readline(1 << 20)
        for magic, advice in OTHER_FORMATS.items():
            if first.startswith(magic):
                raise OtherFormat(advice)
        if re.fullmatch(rb"[^\0\r]+ [-\d.]+\r[^\0\n]+", first):
            raise OtherFormat("its lines end in carriage returns. Save it with line feeds")
        fields = first.split()
        if len(fields) == 2 and all(field.isdigit() for field in fields):
            promised, width = map(int, fields)
            if _is_text(second, width):
                words = _from_text(enumerate(chain([second], file), 2), width, wanted)
                if promised != len(words.keys):
                    count = len(words.keys)
                    raise ValueError(f"line 1 promises {promised} words, and there are {count}")
                return words
        elif not first.startswith((PICKLE, FASTTEXT)):
            width = _count_numbers(first)
            return _from_text(enumerate(chain([first, second], file), 1), width, wanted)
    table = _through_gensim(str(path.absolute()), first)
    vectors = {key: table[key] for key in wanted if key in table.key_to_index}
    return Words([str(key) for key in table.index_to_key], vectors, table.vector_size)


def _open(path: str) -> Any:
    import smart_open

    return smart_open.open(path, "rb")


def _through_gensim(path: str, start: bytes) -> Any:
    from gensim.models import KeyedVectors, fasttext
    from gensim.utils import SaveLoad

    if start.startswith(PICKLE):
        saved = SaveLoad.load(path)
        return getattr(saved, "wv", saved)
    if start.startswith(FASTTEXT):
        with TemporaryDirectory() as folder:  # gensim reads this format only unpacked.
            if Path(path).suffix in (".gz", ".bz2", ".xz"):
                with _open(path) as packed, Path(folder, "a").open("wb") as plain:
                    shutil.copyfileobj(packed, plain)
                path = plain.name
            return fasttext.load_facebook_vectors(path)
    # The original word2vec cuts long keys, even within a character.
    return KeyedVectors.load_word2vec_format(path, binary=True, unicode_errors="replace")


def _from_text(lines: Iterable[tuple[int, bytes]], width: int, wanted: Collection[str]) -> Words:
    """A key is all that comes before the numbers, so it may hold spaces. gensim's may not."""
    if width < 1:
        raise ValueError("its lines are not a word and numbers with spaces between")
    words, too_long = Words([], {}, width), {}
    for number, line in lines:
        if not line.strip():
            continue
        start, *numbers = (b"." + line).rsplit(None, width)  # A key may be a space.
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
    for key, fault in too_long.items():  # Unless that key stands elsewhere, this is no "Route 66".
        if key in wanted and key not in words.vectors:
            raise ValueError(f"{fault} and not {width}")
    return words


def _count_numbers(line: bytes) -> int:
    """At its end, after a key."""
    return len(list(takewhile(_is_number, reversed(line.split()[1:]))))


def _is_number(text: bytes) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _is_text(line: bytes, width: int) -> bool:
    """Whether a word is followed by written numbers, right or wrong, and not by float32s."""
    rest = line.partition(b" ")[2].rstrip()
    is_printable = len(rest) >= 2 * width - 1 and re.fullmatch(rb"[ -~]+", rest)
    return bool(is_printable) or _count_numbers(line) >= min(width, 2)
