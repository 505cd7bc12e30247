"""A dataset: places, and the borders between them where those are known."""

import hashlib
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Self

import numpy as np
import pandas as pd
from pydantic import PositiveFloat, StringConstraints, model_validator

from placeprobe.arrays import Ints
from placeprobe.errors import recorded_warnings
from placeprobe.files import PathLike, read_json, write_json, write_parquet
from placeprobe.places import gazetteer
from placeprobe.places.borders import built_in_borders, read_borders
from placeprobe.places.cells import to_cell
from placeprobe.places.columns import Column, Sheet, label
from placeprobe.places.countries import DoubtfulCountries
from placeprobe.places.download import is_url, is_world_table, local_file
from placeprobe.places.table import TableSettings, read_table
from placeprobe.settings import Context, Folds, KeyProblem, Some, Text


def read_sheet(source: str, settings: TableSettings, others: list[str] | None) -> Sheet:
    if source in gazetteer.BUILT_IN:
        places = gazetteer.BUILT_IN[source](settings.min_population).rename_axis("row")
        return Sheet(source, places, list(places))
    return read_table(Path(source).expanduser(), settings, others)


@dataclass(frozen=True)
class Account:
    """How a user's table was read, for the user to check."""

    headers: dict[str, str] = field(default_factory=dict)  # of each field
    first_row: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Dataset:
    places: pd.DataFrame
    borders: Ints | None  # [pairs, 2] row numbers
    available: Sequence[str] = ()  # the columns that its source has, read or not
    account: Account = field(default_factory=Account)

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

    def only(self, columns: Iterable[str]) -> Self:
        """Without the other columns that are not among these."""
        kept = [name for name in self.places if name in (*gazetteer.COLUMNS, *columns)]
        return replace(self, places=self.places[kept])

    def fingerprint(self) -> str:
        """Equal for equal content, however the file was written."""
        pairs = None if self.borders is None else self.borders.tolist()
        content = self.places.to_csv(index=False, lineterminator="\n") + str(pairs)
        numbers = self.places.select_dtypes("number").columns.difference(gazetteer.COLUMNS)
        content += "".join(numbers)  # The same cells sort otherwise as text.
        return hashlib.sha256(content.encode()).hexdigest()


class DatasetEntry(TableSettings):
    """An entry of `dataset_catalog`."""

    source: Text | None = None
    sha256: Annotated[str, StringConstraints(pattern="^[0-9a-fA-F]{64}$", to_lower=True)] | None = (
        None
    )
    contexts: Some[Context] | None = None
    borders: Text | None = None
    folds: Folds | None = None
    population_unit: PositiveFloat = 1.0

    @model_validator(mode="after")
    def _is_checked(self) -> Self:
        if is_url(self.source or "") and not self.sha256:
            problem = "an address needs the file's `sha256` beside it. `sha256sum FILE` gives that."
            raise KeyProblem(problem, "source")
        if self.sha256 and self.source in gazetteer.BUILT_IN:
            raise KeyProblem("a built-in table has no file to check. Remove it.", "sha256")
        return self

    def location(self) -> str:
        """A built-in table's name, or the path of a file on this machine."""
        source = str(self.source)
        return source if source in gazetteer.BUILT_IN else str(local_file(source, self.sha256))

    def read(self, wanted: Sequence[Column] = ()) -> Dataset:
        """With those of the `wanted` columns that the table has."""
        location = self.location()
        with recorded_warnings() as caught:
            if is_world_table(location):  # Its countries, such as England, only group its places.
                warnings.filterwarnings("ignore", category=DoubtfulCountries)
            whole = read_sheet(location, self, [*(c.name for c in wanted), *self.where])
            sheet = whole.where(self.where)
            places = sheet.table(wanted)
            sheet.warn_of_slips(places)
            pairs = self._borders(whole, sheet)
        first = {name: label(to_cell(places[name].iloc[0])) or "" for name in sheet.fields}
        return Dataset(places, pairs, sheet.available, Account(dict(sheet.fields), first, caught))

    def _borders(self, whole: Sheet, chosen: Sheet) -> Ints | None:
        if self.borders is None:
            return built_in_borders(chosen.table())
        pairs = read_borders(Path(self.borders).expanduser(), whole.table())
        rows = chosen.places.index.get_indexer(whole.places.index)[pairs]
        return rows[(rows >= 0).all(axis=1)]
