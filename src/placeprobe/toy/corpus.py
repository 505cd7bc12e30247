"""Reading a text as examples for the toy model, and writing the embeddings that it learns."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from placeprobe.arrays import Floats, Ints
from placeprobe.errors import ConfigError
from placeprobe.files import PathLike, write_text
from placeprobe.text import decode

MAX_BYTES = 100_000_000


@dataclass(frozen=True)
class Corpus:
    """A text cut into examples, in which each word is given by its position in `vocabulary`."""

    vocabulary: list[str]  # sorted
    examples: Ints  # [n, context length + 1]: the context, then the next word
    heldout: Ints  # the examples of the held-out text, which may be none

    @classmethod
    def of(cls, words: Sequence[str], heldout: Sequence[str], context_length: int) -> "Corpus":
        """Build a corpus with an example for every run of `context_length` + 1 words."""
        vocabulary = sorted({*words, *heldout})
        ids = {word: number for number, word in enumerate(vocabulary)}

        def windows(text: Sequence[str]) -> Ints:
            if not text:
                return np.zeros((0, context_length + 1), np.int64)
            stream = np.array([ids[word] for word in text])
            return np.lib.stride_tricks.sliding_window_view(stream, context_length + 1).copy()

        return cls(vocabulary, windows(words), windows(heldout))

    def floor(self) -> float:
        """Return the lowest possible loss, which is the next word's entropy given its context."""

        def occurrences(rows: Ints) -> Ints:
            _, inverse, counts = np.unique(rows, axis=0, return_inverse=True, return_counts=True)
            return counts[inverse]

        return float(np.log(occurrences(self.examples[:, :-1]) / occurrences(self.examples)).mean())


def tokenize(text: str) -> list[str]:
    """Split text into words and punctuation. Apostrophes, hyphens and accents stay inside words."""
    text = unicodedata.normalize("NFC", text)
    marks = "".join(c for c in set(text) if unicodedata.category(c).startswith("M"))
    return re.findall(rf"[\w{marks}]+(?:['’-][\w{marks}]+)*|\S", text)


def read_text(source: str) -> str:
    """Return the text of a user's file, and refuse one that is missing or too large."""
    path = Path(source).expanduser()
    if not path.is_file():
        raise ConfigError(f"{source!r} is not a file under {Path.cwd()}. Correct the path.")
    if path.stat().st_size > MAX_BYTES:
        raise ConfigError(f"{source} is larger than {MAX_BYTES // 10**6} MB. Give a part of it.")
    return decode(path.read_bytes(), source)


def check_length(source: str, words: Sequence[str], context_length: int) -> None:
    """Refuse a text that is too short to give a single example."""
    if len(words) <= context_length:
        raise ConfigError(
            f"{source} is too short: it has {len(words)} words, and a context of {context_length} "
            f"needs at least {context_length + 1}. Give more text, or lower `context_length`."
        )


def write_word2vec(path: PathLike, vocabulary: Sequence[str], embeddings: Floats) -> None:
    """Write embeddings in word2vec's text format. Nine digits preserve each float32 exactly."""
    lines = [f"{len(vocabulary)} {embeddings.shape[1]}"]
    for word, vector in zip(vocabulary, embeddings.tolist(), strict=True):
        lines.append(" ".join([word, *(f"{value:.9g}" for value in vector)]))
    write_text(path, "\n".join(lines) + "\n")
