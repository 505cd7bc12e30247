"""Embeddings as a file that any static model's reader takes."""

from collections.abc import Sequence

from placeprobe.arrays import Floats
from placeprobe.files import PathLike, write_text


def write_word2vec(path: PathLike, vocabulary: Sequence[str], embeddings: Floats) -> None:
    """word2vec's text format. Nine digits give back each float32 exactly."""
    lines = [f"{len(vocabulary)} {embeddings.shape[1]}"]
    for word, vector in zip(vocabulary, embeddings.tolist(), strict=True):
        lines.append(" ".join([word, *(f"{value:.9g}" for value in vector)]))
    write_text(path, "\n".join(lines) + "\n")
