"""Reading a user's table of places."""

import warnings
from collections.abc import Callable, Collection, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd

from placeprobe.errors import TableError
from placeprobe.places import gazetteer, numbers
from placeprobe.places.columns import Sheet, label, parsed
from placeprobe.places.header import (
    REQUIRED,
    Columns,
    find_columns,
    header_fit,
    is_country_header,
    unread_lookalikes,
)
from placeprobe.places.rows import HEAD_ROWS, Cell, Row, read_rows, to_cell
from placeprobe.places.sphere import distance_km, points_of, to_points
from placeprobe.text import tidy

MAX_PLACES = 1_000_000
MAX_ROWS = 5_000_000  # before `min_population` is applied
MAX_NAME_LENGTH = 300


def read_table(
    path: Path,
    columns: Columns,
    min_population: float | None,
    encoding: str | None,
    others: Collection[str] | None = (),
) -> Sheet:
    """The places of a file, in its order. Any row that cannot be read stops the reading.

    `others` names the further columns to read if they are there. None reads them all.
    """
    fit = partial(header_fit, columns=columns)
    rows = read_rows(path, fit, encoding)
    head = list(islice(rows, HEAD_ROWS))
    if not head:
        raise TableError(f"{path} is empty. It needs the columns {', '.join(REQUIRED)}.")
    line, header = max(head, key=lambda row: fit(row[1]))
    positions = find_columns(header, columns, f"{path}, line {line}" if line else str(path))
    for advice in unread_lookalikes(header, positions, columns):
        warnings.warn(f"{path}: {advice}.", stacklevel=2)
    if min_population and "population" not in positions:
        raise TableError(f"{path} has no population column. Add one, or drop `min_population`.")

    titles = [label(cell) for cell in header]
    headers = [title for title in titles if title and title not in gazetteer.COLUMNS]
    for name in (name for name in headers if others is None or name in others):
        if headers.count(name) > 1:
            raise TableError(f"{path}, line {line}: two columns are called {name!r}. Rename one.")
        positions[name] = titles.index(name)

    body = (row for row in chain(head, rows) if row[0] > line)
    cells = _cells(path, body, len(header), positions, MAX_ROWS if min_population else MAX_PLACES)
    places = _parse(path, cells, min_population)
    _check_coordinates(path, places)
    if "name" not in columns and is_country_header(header[positions["name"]]):
        _check_countries_are_the_places(path, places["name"])
    return Sheet(str(path), places, headers, cells["latitude"].head(1000).tolist())


def check_places(places: pd.DataFrame, others: Collection[str] = ()) -> Sheet:
    """Hold a table that was made in memory to the rules for a file."""
    if not isinstance(places, pd.DataFrame) or not set(REQUIRED) <= set(places):
        raise TableError(f"places: give a DataFrame with the columns {', '.join(REQUIRED)}.")
    places = places.rename(columns=str)
    cells = places[[c for c in places if c in (*gazetteer.COLUMNS, *others)]].reset_index(drop=True)
    cells = cells.astype(object).where(cells.notna(), None).map(to_cell).astype(object)
    checked = _parse(Path("places"), cells, None)
    _check_coordinates(Path("places"), checked)
    return Sheet("places", checked, list(places), ["0.0"])


def _cells(
    path: Path, body: Iterator[Row], width: int, positions: dict[str, int], limit: int
) -> pd.DataFrame:
    """The cells that are used, indexed by line."""
    needed = max(positions[field] for field in REQUIRED) + 1
    lines, records = [], []
    for line, cells in body:
        if len(cells) < needed or any(cell != "" for cell in cells[width:]):
            cure = "Quote what holds the separator, such as decimal commas"
            raise TableError(
                f"{path}, line {line}: {len(cells)} fields, but the header has {width}. "
                f"{cure if len(cells) > width else 'Complete or remove the row'}."
            )
        lines.append(line)
        records.append(tuple(cells[i] if i < len(cells) else "" for i in positions.values()))
        _check_size(path, len(lines), limit)
    return pd.DataFrame(records, index=lines, columns=list(positions), dtype=object)


def _parse(path: Path, cells: pd.DataFrame, min_population: float | None) -> pd.DataFrame:
    def column(field: str, read: Callable[[Cell], object]) -> pd.Series:
        return parsed(cells[field], read, str(path))

    fields = {}
    if "population" in cells and len(cells):
        mark = numbers.thousands_mark(cells["population"], cells["latitude"].head(1000))
        fields["population"] = column("population", partial(numbers.population, thousands=mark))
        if min_population:
            cells = cells[fields["population"] >= min_population]
            _check_size(path, len(cells), MAX_PLACES)
    if cells.empty:
        cure = "Lower `min_population`" if min_population else "Add rows below the header"
        raise TableError(f"{path} holds no places. {cure}.")
    fields["name"] = column("name", clean_name)
    for field in ("latitude", "longitude"):
        fields[field] = column(field, partial(numbers.coordinate, field=field))
    if "country" in cells:
        fields["country"] = country_codes(cells["country"], str(path))
    return cells.assign(**fields)


def clean_name(cell: Cell) -> str:
    name = label(cell)
    if not name:
        raise ValueError("is empty. Fill it in or remove the row")
    if len(name) > MAX_NAME_LENGTH:
        raise ValueError(f"is longer than {MAX_NAME_LENGTH} characters. Shorten it")
    if "\ufffd" in name:
        raise ValueError("has lost a character to a wrong encoding. Type it again")
    return name


def country_codes(cells: pd.Series, where: str) -> pd.Series:
    """Two-letter codes. A country that the gazetteer lacks stays as it was written."""
    codes: dict[Cell, str | None] = {}
    strangers = []
    for cell in cells.unique():
        text = tidy(str(cell))
        if text.lower() in numbers.UNKNOWN - {"na"}:
            codes[cell] = None
        elif code := gazetteer.country_code(text):
            codes[cell] = code
        else:
            codes[cell] = text
            strangers.append(text)
    if strangers:
        warnings.warn(
            f"{where}: {len(strangers)} countries are not known by code or name, such as "
            f"{strangers[:5]}. Each counts as a country of its own, with no continent or borders.",
            stacklevel=2,
        )
    return cells.map(codes).astype("str")


def _check_size(path: Path, count: int, limit: int) -> None:
    if count > limit:
        raise TableError(f"{path} has more than {limit:,} rows. Set or raise `min_population`.")


def _check_countries_are_the_places(path: Path, names: pd.Series) -> None:
    if names.duplicated().any() or names.str.len().max() <= 3:
        raise TableError(
            f"{path} has no name column, and its country column holds codes or repeats. Add the "
            "places' names, or name their column in the dataset's entry: `columns: {name: HEADER}`."
        )


def _check_coordinates(path: Path, places: pd.DataFrame) -> None:
    for field, limit, cure in (
        ("latitude", 90, "Are latitude and longitude swapped?"),
        ("longitude", 180, "Write west as negative, in decimal degrees."),
    ):
        outside = places[field][~(places[field].abs() <= limit)]
        if len(outside):
            raise TableError(
                f"{path}, line {outside.index[0]}: the {field} {outside.iloc[0]:g} is outside "
                f"-{limit} to {limit}. {cure}"
            )
    if "country" not in places:
        return
    # Between 90° W and 90° E a swap keeps every number in range. The countries still show it.
    facts = gazetteer.country_facts()
    known = places[places["country"].isin(facts.index)]
    if len(known) >= 3:
        centres = points_of(facts.loc[known["country"]])
        as_given = distance_km(points_of(known), centres)
        swapped = distance_km(
            to_points(latitude=known["longitude"], longitude=known["latitude"]), centres
        )
        if np.median(as_given) > 1500 and np.mean(swapped < as_given / 3) > 0.8:
            raise TableError(
                f"{path}: the places lie in their countries only with latitude and longitude "
                "swapped. Swap the two headers."
            )
