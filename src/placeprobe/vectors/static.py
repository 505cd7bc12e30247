"""Static word vectors, through gensim."""

import gzip
from collections.abc import Sequence
from io import BufferedIOBase
from pathlib import Path
from typing import Any

import numpy as np

from placeprobe.arrays import Floats
from placeprobe.errors import ModelError, reason
from placeprobe.vectors.source import Lookup

SEPARATORS = ("_", " ", "-")


class Static(Lookup):
    """A word2vec (binary or text), GloVe or gensim file, gzipped or not."""

    lowercase: bool = False
    separator: str | None = None  # between the words of a phrase; by default what finds the most

    def vectors(self, path: str, names: Sequence[str]) -> Floats:
        try:
            words = _read(Path(path))
        except Exception as error:  # gensim fails on a damaged file in many ways.
            raise ModelError(
                f"{path} cannot be read as word vectors: {reason(error)}. "
                "Give a whole word2vec, GloVe or gensim file."
            ) from error
        phrases = [(name.lower() if self.lowercase else name).split() for name in names]
        attempts = [
            [words.key_to_index.get(separator.join(phrase), -1) for phrase in phrases]
            for separator in (SEPARATORS if self.separator is None else [self.separator])
        ]
        rows = np.array(min(attempts, key=lambda attempt: attempt.count(-1)))
        found = words.vectors[rows]
        if len(broken := np.flatnonzero((rows >= 0) & ~np.isfinite(found).all(axis=1))):
            raise ModelError(
                f"{path}: the vector of {names[broken[0]]!r} is not finite. Mend or remove it."
            )
        return np.where(rows[:, None] >= 0, found, np.nan)


def _read(path: Path) -> Any:
    from gensim.models import KeyedVectors
    from gensim.utils import SaveLoad

    with _open(path) as file:
        first, second = file.readline(1 << 20), file.readline(1 << 20)
    if first.startswith(b"\x80"):
        saved = SaveLoad.load(str(path))
        return getattr(saved, "wv", saved)
    if first.startswith(b"\xef\xbb\xbf"):
        raise ValueError("it starts with a byte order mark")
    fields = first.split()
    has_header = len(fields) == 2 and all(field.isdigit() for field in fields)
    width = int(fields[1]) if has_header else first.rstrip().count(b" ")
    if width < 1:
        raise ValueError("its lines are not a word and numbers with spaces between")
    binary = has_header and not _is_text(second, width)
    count = None if binary else _count_words(path, width, has_header)
    return KeyedVectors.load_word2vec_format(
        str(path), binary=binary, no_header=not has_header, limit=count
    )


def _open(path: Path) -> BufferedIOBase:
    return gzip.open(path) if path.suffix == ".gz" else path.open("rb")


def _count_words(path: Path, width: int, has_header: bool) -> int:
    """Check each line: gensim repeats a lone number, and skips what a header does not count."""
    with _open(path) as file:
        promised, count = int(file.readline().split()[0]) if has_header else None, 0
        for number, line in enumerate(file, 1 + has_header):
            if (found := line.rstrip().count(b" ")) != width and line.strip():
                raise ValueError(f"line {number} has {found} numbers and not {width}")
            count += bool(found)
    if promised not in (None, count):
        raise ValueError(f"line 1 promises {promised} words, and there are {count}")
    return count


def _is_text(line: bytes, width: int) -> bool:
    """Whether a word is followed by written numbers, not by the bytes of float32s."""
    numbers = line.partition(b" ")[2]
    return len(numbers) >= 2 * width - 1 and not numbers.translate(
        None, b"0123456789+-.eEnaif \r\n"
    )
