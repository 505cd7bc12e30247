"""Vectors that the user computed elsewhere, read from an .npz or a Parquet file."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from placeprobe.arrays import Floats
from placeprobe.errors import ModelError
from placeprobe.places.header import is_target_header
from placeprobe.text import tidy
from placeprobe.vectors.source import Lookup, reading_vectors

LAYOUT = (
    "An .npz file needs the arrays `names` (text, as from `.astype(str)`) and `vectors` (a row for "
    "each name). A Parquet file needs a `name` column, and either one column of lists or a numeric "
    "column per dimension."
)


class Precomputed(Lookup):
    def check(self, path: str) -> None:
        """Refuse a table whose dimensions include a probe's target, such as the latitude."""
        import pyarrow.parquet as pq

        with reading_vectors(path, "vectors", LAYOUT):
            columns = [] if path.lower().endswith(".npz") else list(pq.ParquetDataset(path).schema)
        has_lists = any("list" in str(column.type) for column in columns)
        if not has_lists and (leaks := [c.name for c in columns if is_target_header(c.name)]):
            raise ModelError(
                f"{path}: the columns {leaks} would give the answers away, because every column "
                "but `name` is read as a dimension of the vectors. Remove them from the file."
            )

    def vectors(self, path: str, names: Sequence[str]) -> Floats:
        self.check(path)
        with reading_vectors(path, "vectors", LAYOUT):
            known, table = _read(path)
        row_of: dict[str, int] = {}
        for row, (name, vector) in enumerate(zip(known, table, strict=True)):
            where = f"{path}, row {row + 1}: {name!r}"
            if not np.isfinite(vector).all() and not np.isnan(vector).all():
                raise ModelError(f"{where} has values that are not finite. Correct or remove it.")
            first = row_of.setdefault(tidy(name), row)
            if first != row and not np.allclose(table[first], vector, atol=1e-4, equal_nan=True):
                raise ModelError(f"{where} already has another vector. Keep one for each name.")
        rows = np.array([row_of.get(name, -1) for name in names], int)
        found = table[rows]
        found[rows < 0] = np.nan
        return found


def _read(path: str) -> tuple[list[str], Floats]:
    """Return the names in the file, and their vectors as float32 [names, width]."""
    if path.lower().endswith(".npz"):
        with np.load(path, allow_pickle=False) as arrays:
            names, vectors = list(arrays["names"]), arrays["vectors"]
    else:
        table = pd.read_parquet(path)
        table = table.reset_index(drop=table.index.name != "name")
        names = list(table.pop("name"))
        lists = [c for c in table if len(table) and isinstance(table[c].iloc[0], np.ndarray)]
        if len(lists) > 1:
            raise ValueError(f"the columns {lists} all hold lists, and only one may")
        vectors = np.stack(list(table[lists[0]])) if lists else table.to_numpy()
    if vectors.ndim != 2 or len(vectors) != len(names) or not vectors.size:
        raise ValueError(f"it has {len(names)} names and vectors of shape {vectors.shape}")
    if not all(isinstance(name, str | bytes) for name in names):
        raise ValueError("some names are empty or not text")
    texts = [name.decode() if isinstance(name, bytes) else str(name) for name in names]
    return texts, vectors.astype(np.float32, copy=False)
