"""From the cells of a table's fields to checked values. The index numbers the rows."""

import re
import warnings
from functools import partial

import pandas as pd

from placeprobe.errors import TableError
from placeprobe.places import numbers
from placeprobe.places.cells import Cell
from placeprobe.places.columns import label, parsed, row_of
from placeprobe.places.header import REQUIRED

MAX_NAME_LENGTH = 300
IDS = r"<?https?://|(?:wd:)?Q\d+$"
SKIP = "`incomplete_rows: skip`"


def with_populations(cells: pd.DataFrame, source: str) -> pd.DataFrame:
    if "population" not in cells or cells.empty:
        return cells
    mark = numbers.thousands_mark(cells["population"], cells["latitude"].head(1000))
    people = parsed(cells["population"], partial(numbers.population, thousands=mark), source)
    if len(odd := people[(people % 1 > 0) & (people < 10_000)]):
        warnings.warn(
            f"{row_of(odd, source)}: the population {odd.iloc[0]:g} is not a number of people. If "
            "the column counts thousands or millions, convert it to people.",
            stacklevel=2,
        )
    return cells.assign(population=people)


def complete(cells: pd.DataFrame, source: str, skip: bool | None) -> pd.DataFrame:
    """The rows that have a name and a position. `skip` is None where there is no such setting."""
    gaps = pd.DataFrame({field: cells[field].map(partial(_is_gap, field)) for field in REQUIRED})
    lacking = cells[gaps.any(axis=1)]
    if len(lacking) and not skip:
        field = gaps.loc[lacking.index[0]].idxmax()
        cell = lacking[field].iloc[0]
        raise TableError(
            f"{row_of(lacking, source)}: the {field} "
            f"{f'{cell!r} is not a number' if cell else 'is empty'}. Fill it in or remove the row"
            f"{'' if skip is None else f', or set {SKIP}'}."
        )
    if len(lacking):
        warnings.warn(
            f"{source}: {len(lacking):,} of {len(cells):,} rows lack a name or a position, and are "
            f"left out: {cells.index.name} {', '.join(map(str, lacking.index[:5]))}"
            f"{', …' if len(lacking) > 5 else '.'}",
            stacklevel=2,
        )
    return cells.drop(lacking.index)


def with_names_and_positions(cells: pd.DataFrame, source: str) -> pd.DataFrame:
    fields = {"name": parsed(cells["name"], clean_name, source)}
    for field in ("latitude", "longitude"):
        fields[field] = parsed(cells[field], partial(numbers.coordinate, field=field), source)
    for field, limit, cure in (
        ("latitude", 90, "Are latitude and longitude swapped?"),
        ("longitude", 180, "Write west as negative, in decimal degrees."),
    ):
        if len(outside := fields[field][~(fields[field].abs() <= limit)]):
            raise TableError(
                f"{row_of(outside, source)}: the {field} {outside.iloc[0]:g} is outside "
                f"-{limit} to {limit}. "
                f"{'Convert it to degrees (WGS 84).' if abs(outside.iloc[0]) > 360 else cure}"
            )
    return cells.assign(**fields)


def warn_of_ids(names: pd.Series, source: str) -> None:
    """Wikidata gives an item's id where it has no label, and may add the language to one."""
    if len(odd := names[names.str.match(IDS) | names.str.contains(r"@[a-z]{2,3}$")]):
        warnings.warn(
            f"{row_of(odd, source)}: {len(odd):,} names are ids or end in a language tag, such as "
            f"{odd.iloc[0]!r}. Models read them as they stand, so correct or remove them.",
            stacklevel=2,
        )


def clean_name(cell: Cell) -> str:
    name = label(cell)
    if not name:
        raise ValueError("is empty. Fill it in or remove the row")
    if len(name) > MAX_NAME_LENGTH:
        raise ValueError(f"is longer than {MAX_NAME_LENGTH} characters. Shorten it")
    if re.search("[\ufffd\x80-\x9f\ud800-\udfff]", name):
        raise ValueError(
            "has lost a character to a wrong encoding. Set `encoding`, or type it again"
        )
    return name


def _is_gap(field: str, cell: Cell) -> bool:
    return cell == "" or (
        field != "name" and isinstance(cell, str) and cell.lower() in numbers.UNKNOWN
    )
