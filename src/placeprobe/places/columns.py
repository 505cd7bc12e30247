"""A table's other columns: reading them as numbers or labels, and choosing rows by them."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

import pandas as pd

from placeprobe.errors import TableError, suggest
from placeprobe.places import gazetteer, numbers
from placeprobe.places.cells import Cell
from placeprobe.text import tidy

#: From a column to the values that a row may have there.
Where = Mapping[str, Sequence[str]]
FLOOR_HINTS = {"geonames-cities": " For towns under 100,000 people, lower `min_population`."}


@dataclass(frozen=True)
class Column:
    """One that a task, a split or a breakdown uses."""

    name: str
    is_number: bool = False


@dataclass(frozen=True)
class Sheet:
    """Places as they were read. Their other columns are still cells, and the index is the line."""

    source: str
    places: pd.DataFrame
    headers: list[str]  # of all the columns that the source has
    coordinates: Sequence[Cell] = ()  # some as they were written, which show the decimal mark
    fields: Mapping[str, str] = field(default_factory=dict)  # the header that each was read from

    def where(self, conditions: Where) -> "Sheet":
        places = self.places
        for name, wanted in conditions.items():
            self.require(name, "where")
            if name == "country":
                wanted = [gazetteer.country_code(value) or value for value in wanted]
            present, chosen = self._column(name).map(label), []
            values = sorted(present.dropna().unique())
            for value in wanted:
                # 1.1 and 1.10 may be two codes, so numbers are compared only as a last resort.
                alike = [each for each in values if each.casefold() == tidy(value).casefold()]
                alike = alike or [each for each in values if _key(each) == _key(value)]
                if not alike:
                    raise TableError(
                        f"{self.source}: where: no place has {value!r} as its {name}. "
                        f"{suggest(value, values)}{FLOOR_HINTS.get(self.source, '')}"
                    )
                chosen += alike
            places = places[present[places.index].isin(chosen)]
        if places.empty:
            raise TableError(f"{self.source}: where: no place meets all the conditions. Drop one.")
        return replace(self, places=places)

    def require(self, name: str, key: str) -> None:
        if name not in self.available:
            raise TableError(
                f"{self.source}: {key}: no column is called {name!r}. "
                f"{suggest(name, self.available)}"
            )

    @property
    def available(self) -> list[str]:
        """A place's continent follows from its country."""
        own = [name for name in gazetteer.COLUMNS if name in self.places]
        derived = ["continent"] if "country" in own else []
        return list(dict.fromkeys([*own, *self.headers, *derived]))

    def table(self, columns: Iterable[Column] = ()) -> pd.DataFrame:
        """The usual columns, and those of `columns` that the source has."""
        table = self.places[[name for name in gazetteer.COLUMNS if name in self.places]].copy()
        for column in columns:
            if column.name not in self.available:
                continue
            if column.is_number:
                table[column.name] = self._numbers(column.name)
            elif column.name not in table:
                table[column.name] = self._column(column.name).map(label).astype("str")
        return table.reset_index(drop=True)

    def warn_of_slips(self, table: pd.DataFrame) -> None:
        for name in table.columns.difference(gazetteer.COLUMNS):
            if missing := table[name].isna().sum():
                warnings.warn(
                    f"{self.source}: {missing:,} of {len(table):,} places have no {name}. They are "
                    "left out of any task or split that needs it.",
                    stacklevel=2,
                )
            labels = pd.Series(table[name].dropna().unique()).astype(str)
            loose = labels.map(lambda text: _key(text.rstrip(".")))
            if loose.duplicated().any() and not set(loose) <= {"true", "false"}:
                alike = labels[loose == loose[loose.duplicated()].iloc[0]].tolist()
                warnings.warn(
                    f"{self.source}: the {name} is spelt in several ways, such as {alike}, and "
                    "each counts as a value of its own. Make them one if they mean the same.",
                    stacklevel=2,
                )

    def _column(self, name: str) -> pd.Series:
        if name not in self.places:
            return gazetteer.continents_of(self.places).replace("Unknown", "")
        return self.places[name].astype(object).fillna("")

    def _numbers(self, name: str) -> pd.Series:
        cells = self._column(name).rename(name)
        mark = numbers.thousands_mark(cells.map(numbers.unsigned), self.coordinates)
        if example := numbers.perhaps_grouped(cells.map(numbers.unsigned), mark):
            warnings.warn(
                f"{self.source}: the {name} {example!r} is read as a decimal number, as the "
                "coordinates are. If that mark groups thousands, write the column without it.",
                stacklevel=2,
            )
        return parsed(cells, partial(numbers.quantity, thousands=mark), self.source)


def parsed(cells: pd.Series, read: Callable[[Cell], object], source: str) -> pd.Series:
    """Read each cell of a named column, whose index is the line."""
    values = []
    for line, cell in cells.items():
        try:
            values.append(read(cell))
        except ValueError as error:
            shown = f" {str(cell)[:40]!r}" if cell != "" else ""
            message = f"{source}, {cells.index.name} {line}: the {cells.name}{shown} {error}"
            raise TableError(message if message.endswith("?") else f"{message}.") from None
    return pd.Series(values, index=cells.index)


def row_of(rows: pd.Series | pd.DataFrame, source: str) -> str:
    """Where the first of them is."""
    return f"{source}, {rows.index.name} {rows.index[0]}"


def label(cell: Cell) -> str | None:
    """A cell as text. Only an empty one is unknown: "NA" and "none" may be classes."""
    return tidy(f"{cell:.15g}" if isinstance(cell, float) else cell) or None


def _key(text: str) -> str:
    """Equal for TRUE and true, and for 1.0 and 1."""
    with suppress(ValueError):
        return repr(float(text))
    return tidy(text).casefold()
