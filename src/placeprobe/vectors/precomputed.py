"""Vectors that were computed elsewhere."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from placeprobe.arrays import Floats
from placeprobe.errors import ModelError, reason
from placeprobe.places.header import is_target_header
from placeprobe.text import tidy
from placeprobe.vectors.source import Lookup

LAYOUT = (
    "An .npz file needs the arrays `names` (text, as from `.astype(str)`) and `vectors` (a row for "
    "each name). A Parquet file needs a `name` column, and either one column of lists or a numeric "
    "column per dimension."
)


class Precomputed(Lookup):
    def check(self, path: str) -> None:
        import pyarrow.parquet as pq

        with _reading(path):
            columns = [] if path.lower().endswith(".npz") else list(pq.ParquetDataset(path).schema)
        has_lists = any("list" in str(column.type) for column in columns)
        if not has_lists and (leaks := [c.name for c in columns if is_target_header(c.name)]):
            raise ModelError(
                f"{path}: the columns {leaks} would give the answers away as dimensions. Drop them."
            )

    def vectors(self, path: str, names: Sequence[str]) -> Floats:
        self.check(path)
        with _reading(path):
            known, table = _read(Path(path))
        row_of: dict[str, int] = {}
        for row, (name, vector) in enumerate(zip(known, table, strict=True)):
            where = f"{path}, row {row + 1}: {name!r}"
            if not np.isfinite(vector).all() and not np.isnan(vector).all():
                raise ModelError(f"{where} has values that are not finite. Mend or remove the row.")
            first = row_of.setdefault(tidy(name), row)
            if first != row and not np.allclose(table[first], vector, atol=1e-4, equal_nan=True):
                raise ModelError(f"{where} already has another vector. Keep one for each name.")
        rows = np.array([row_of.get(name, -1) for name in names], int)
        found = table[rows]
        found[rows < 0] = np.nan
        return found


@contextmanager
def _reading(path: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # numpy, zipfile and Arrow each have their own.
        raise ModelError(f"{path} cannot be read: {reason(error)}. {LAYOUT}") from None


def _read(path: Path) -> tuple[list[str], Floats]:
    if path.suffix.lower() == ".npz":
        with np.load(path, allow_pickle=False) as arrays:
            names, vectors = list(arrays["names"]), arrays["vectors"]
    else:
        table = pd.read_parquet(path)
        table = table.reset_index(drop=table.index.name != "name")
        names = list(table.pop("name"))
        lists = [c for c in table if len(table) and isinstance(table[c].iloc[0], np.ndarray)]
        if len(lists) > 1:
            raise ValueError(f"the columns {lists} all hold lists")
        vectors = np.stack(list(table[lists[0]])) if lists else table.to_numpy()
    if vectors.ndim != 2 or len(vectors) != len(names) or not vectors.size:
        raise ValueError(f"it has {len(names)} names and vectors of shape {vectors.shape}")
    if not all(isinstance(name, str | bytes) for name in names):
        raise ValueError("some names are empty or not text")
    texts = [name.decode() if isinstance(name, bytes) else str(name) for name in names]
    return texts, vectors.astype(np.float32, copy=False)
