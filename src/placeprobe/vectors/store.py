"""Write vectors to disk, as a float32 or float16 array [layers, names, width] in an .npy file."""

import sys
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
from tqdm import tqdm

from placeprobe.errors import ModelError
from placeprobe.files import PathLike, atomic
from placeprobe.vectors.average import resolve_layers
from placeprobe.vectors.source import Batch


def with_progress(batches: Iterable[Batch], total: int, label: str) -> Iterator[Batch]:
    """Yield the batches unchanged, while a progress bar counts their names up to `total`."""
    interval = 1 if sys.stderr.isatty() else 20
    with tqdm(total=total, desc=label, unit="name", delay=2, mininterval=interval) as bar:
        for batch in batches:
            yield batch
            bar.update(len(batch[0]))


def reduced(batches: Iterable[Batch], layers: list[int] | None, dtype: str) -> Iterator[Batch]:
    """Yield each batch with only the given layers (or all, for None), converted to `dtype`."""
    for rows, block in batches:
        if layers is not None:
            block = block[resolve_layers(layers, len(block))]
            # If only a narrower layer is kept, the NaN that padded it is dropped.
            block = block[:, :, : (~np.isnan(block[:, 0])).sum(axis=1).max()]
        if dtype == "float16" and (largest := np.nanmax(np.abs(block))) > np.finfo(dtype).max:
            raise ModelError(
                f"A hidden state has the value {largest:,.0f}, which is too large for float16. "
                "Remove `store: float16` from the model's entry."
            )
        yield rows, block.astype(dtype, copy=False)


def write_layers(path: PathLike, count: int, batches: Iterable[Batch]) -> None:
    """Write the vectors of `count` names as they come, so that only a batch is in memory.

    It seeks and writes instead of using a memory map, because on a full disk a memory map kills
    the process without an error message.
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
