"""A dataset: places, and the borders between them where those are known."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self

import numpy as np
import pandas as pd
from pydantic import NonNegativeFloat, PositiveFloat

from placeprobe.arrays import Ints
from placeprobe.errors import ConfigError, suggest
from placeprobe.files import PathLike, read_json, write_json, write_parquet
from placeprobe.places import gazetteer
from placeprobe.places.borders import built_in_borders, read_borders
from placeprobe.places.header import SPELLINGS, Columns
from placeprobe.places.table import read_table
from placeprobe.settings import Folds, Section, Text, one_of


def read_places(
    source: PathLike,
    *,
    columns: Columns | None = None,
    min_population: float | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read a table of places: `name, latitude, longitude`, and `population, country` if known.

    Args:
        source: a CSV, TSV, Parquet or xlsx file, a MaxMind or GeoNames dump, or one of the
            built-in "geonames-cities" and "geonames-countries".
        columns: the headers that cannot be guessed, as in `{"name": "Gemeinde"}`.
        min_population: keep the places that are known to have at least this many people.
        encoding: of a text file that is not UTF-8, UTF-16 or Windows-1252.
    """
    for field in columns or {}:
        if field not in SPELLINGS:
            raise ConfigError(f"columns: {field!r} is unknown. {suggest(field, SPELLINGS)}")
    if source in gazetteer.BUILT_IN:
        return gazetteer.BUILT_IN[str(source)](min_population)
    return read_table(Path(source).expanduser(), columns or {}, min_population, encoding)


@dataclass(frozen=True)
class Dataset:
    places: pd.DataFrame
    borders: Ints | None  # [pairs, 2] row numbers

    @classmethod
    def of(cls, places: pd.DataFrame, borders: PathLike | None = None) -> Self:
        """Add the borders of a file, or else the built-in ones if they apply."""
        if borders is None:
            return cls(places, built_in_borders(places))
        return cls(places, read_borders(Path(borders).expanduser(), places))

    @classmethod
    def load(cls, places: PathLike, borders: PathLike) -> Self:
        pairs = read_json(borders)
        rows = None if pairs is None else np.array(pairs, np.int64).reshape(-1, 2)
        return cls(pd.read_parquet(places), rows)

    def save(self, places: PathLike, borders: PathLike) -> None:
        write_parquet(places, self.places)
        write_json(borders, None if self.borders is None else self.borders.tolist())

    def fingerprint(self) -> str:
        """Equal for equal content, however the file was written."""
        pairs = None if self.borders is None else self.borders.tolist()
        content = self.places.to_csv(index=False, lineterminator="\n") + str(pairs)
        return hashlib.sha256(content.encode()).hexdigest()


class DatasetEntry(Section):
    """An entry of `dataset_catalog`."""

    source: Text | None = None
    min_population: NonNegativeFloat | None = None
    columns: dict[Annotated[str, one_of(SPELLINGS)], Text | None] = {}
    encoding: Text | None = None
    borders: Text | None = None
    folds: Folds | None = None
    population_unit: PositiveFloat = 1.0

    def read(self) -> Dataset:
        reading = self.model_dump(include={"source", "columns", "min_population", "encoding"})
        return Dataset.of(read_places(**reading), self.borders)
