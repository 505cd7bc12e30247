"""Stored vectors: float32 or float16 [layers, names, width] in an .npy file."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from placeprobe.errors import ModelError
from placeprobe.files import PathLike, atomic, write_json
from placeprobe.software import versions
from placeprobe.vectors.average import resolve_layers
from placeprobe.vectors.progress import with_progress
from placeprobe.vectors.source import Batch, Encoding


def store_encoding(
    encoding: Encoding, count: int, label: str, vectors: PathLike, facts: PathLike
) -> None:
    write_layers(vectors, count, with_progress(encoding.batches, count, label))
    notes = {**encoding.notes, "versions": versions("torch", "transformers", "gensim")}
    write_json(facts, {"per_name": encoding.per_name, "notes": notes})


def reduced(batches: Iterable[Batch], layers: list[int] | None, dtype: str) -> Iterator[Batch]:
    """With only those layers, and in that precision."""
    for rows, block in batches:
        kept = block
        if layers is not None:  # A narrower layer that is kept alone loses its filling of NaN.
            kept = block[resolve_layers(layers, len(block))]
            kept = kept[:, :, : (~np.isnan(kept[:, 0])).sum(axis=1).max()]
        if dtype == "float16" and (largest := np.nanmax(np.abs(kept))) > np.finfo(dtype).max:
            raise ModelError(f"A state reaches {largest:,.0f}, beyond float16. Drop `store`.")
        yield rows, kept.astype(dtype, copy=False)


def write_layers(path: PathLike, count: int, batches: Iterable[Batch]) -> None:
    """Write the vectors of `count` names as they come, so that only a batch is in memory.

    This seeks and writes: on a full disk a memory map would kill the process without a word.
    """
    batches = iter(batches)
    first = next(batches)
    layers, _, width = first[1].shape
    header = {"descr": first[1].dtype.str, "fortran_order": False, "shape": (layers, count, width)}
    with atomic(path) as file:
        np.lib.format.write_array_header_1_0(file, header)
        start = file.tell()
        for rows, block in chain([first], batches):
            for layer, vectors in enumerate(block):
                for row, vector in zip(rows, vectors, strict=True):
                    file.seek(start + (layer * count + row) * vector.nbytes)
                    file.write(vector.tobytes())
