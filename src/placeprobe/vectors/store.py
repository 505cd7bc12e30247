"""Stored vectors: float32 [layers, names, width] in an .npy file."""

from collections.abc import Iterable
from itertools import chain

import numpy as np

from placeprobe.files import PathLike, atomic, write_json
from placeprobe.software import versions
from placeprobe.vectors.progress import with_progress
from placeprobe.vectors.source import Batch, Encoding


def store_encoding(
    encoding: Encoding, count: int, label: str, vectors: PathLike, facts: PathLike
) -> None:
    write_layers(vectors, count, with_progress(encoding.batches, count, label))
    notes = {**encoding.notes, "versions": versions("torch", "transformers", "gensim")}
    write_json(facts, {"per_name": encoding.per_name, "notes": notes})


def write_layers(path: PathLike, count: int, batches: Iterable[Batch]) -> None:
    """Write the vectors of `count` names as they come, so that only a batch is in memory.

    This seeks and writes: on a full disk a memory map would kill the process without a word.
    """
    batches = iter(batches)
    first = next(batches)
    layers, _, width = first[1].shape
    header = {"descr": "<f4", "fortran_order": False, "shape": (layers, count, width)}
    with atomic(path) as file:
        np.lib.format.write_array_header_1_0(file, header)
        start = file.tell()
        for rows, block in chain([first], batches):
            for layer, vectors in enumerate(block.astype("<f4", copy=False)):
                for row, vector in zip(rows, vectors, strict=True):
                    file.seek(start + (layer * count + row) * vector.nbytes)
                    file.write(vector.tobytes())
