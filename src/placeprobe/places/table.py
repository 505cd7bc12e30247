"""Reading a user's table of places."""

import re
import warnings
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Annotated

import pandas as pd
from pydantic import NonNegativeFloat

from placeprobe.errors import TableError
from placeprobe.places import countries, gazetteer, numbers, values
from placeprobe.places.borders import lie_at_centres
from placeprobe.places.cells import HEAD_ROWS, Cell, Formula, Row, to_cell
from placeprobe.places.columns import Sheet, label, parsed, row_of
from placeprobe.places.header import (
    REQUIRED,
    SPELLINGS,
    Columns,
    capital_headers,
    cure_for,
    find_columns,
    first_axis,
    header_fit,
    is_country_header,
    is_geometry_header,
    perhaps_countries,
    unread_lookalikes,
)
from placeprobe.places.rows import read_rows
from placeprobe.settings import Section, Some, Text, one_of

MAX_PLACES = 1_000_000
MAX_ROWS = 5_000_000  # before `min_population` is applied, or a dump's towns are picked
INCOMPLETE_ROWS = ["refuse", "skip"]


class TableSettings(Section):
    min_population: NonNegativeFloat | None = None
    columns: dict[Annotated[str, one_of(SPELLINGS)], Text | None] = {}
    encoding: Text | None = None
    where: dict[Text, Some[Text]] = {}
    incomplete_rows: Annotated[str, one_of(INCOMPLETE_ROWS)] = "refuse"


@dataclass(frozen=True)
class _Layout:
    """Which columns are read, by their positions."""

    titles: list[str]
    fields: dict[str, list[int]]  # Where a field has several, they must agree.
    perhaps_countries: list[int]
    others: dict[str, int]

    @property
    def used(self) -> list[int]:
        columns = chain(*self.fields.values(), self.perhaps_countries, self.others.values())
        return sorted(set(columns))


def read_table(path: Path, settings: TableSettings, others: Collection[str] | None = ()) -> Sheet:
    """The places of a file, in its order. Any row that cannot be read stops the reading.

    `others` names the further columns to read if they are there. None reads them all.
    """
    source, columns, least = str(path), settings.columns, settings.min_population
    fit = partial(header_fit, columns=columns)
    rows = read_rows(path, fit, settings.encoding)
    if rows.has_points and not {"latitude", "longitude"} & set(columns):
        columns = columns | {"latitude": "geometry", "longitude": "geometry"}
    limit = MAX_ROWS if least or rows.is_dump else MAX_PLACES
    if rows.starts_slowly:
        _check_size(source, rows.count(limit + HEAD_ROWS) - HEAD_ROWS, limit, may_filter=False)
    head = list(islice(rows, HEAD_ROWS))
    if not head:
        raise TableError(f"{path} is empty. It needs the columns {', '.join(REQUIRED)}.")
    start = max(range(len(head)), key=lambda row: fit(head[row][1]))
    if rows.is_dump and others is not None:
        others = [*others, "feature_class"]
    layout = _layout(source, head[start], columns, others)
    if least and "population" not in layout.fields:
        raise TableError(f"{path} has no population column. Add one, or drop `min_population`.")

    has_people = "population" in layout.fields
    _check_size(source, rows.count(limit + start + 2) - start - 1, limit, has_people)
    body = islice(chain(head[start + 1 :], rows), limit + 1)
    skip = settings.incomplete_rows == "skip"
    grid = _grid(source, body, layout, skip).rename_axis(rows.unit)
    _check_size(source, len(grid), limit, has_people)
    cells = _fields(source, grid, layout)
    if rows.is_dump and not {"feature_class", "feature_code"} & set(settings.where):
        cells = _towns(source, cells)
    cells = values.with_populations(cells, source)
    if least:
        cells = cells[cells["population"] >= least]
    _check_size(source, len(cells), MAX_PLACES, has_people)
    cells = values.complete(cells, source, skip)
    if cells.empty:
        cure = "Lower `min_population`" if least else "Add whole rows below the header"
        raise TableError(f"{path} holds no places. {cure}.")

    places = values.with_names_and_positions(cells, source)
    read = {field: layout.titles[own[0]] for field, own in layout.fields.items()}
    if "name" not in columns:
        _check_guessed_names(source, places["name"], read["name"])
    values.warn_of_ids(places["name"], source)
    rivals = layout.fields.get("country", layout.perhaps_countries)
    candidates = [grid.loc[places.index, c].rename(layout.titles[c]) for c in rivals]
    if (codes := countries.choose(candidates, places, "country" in read, source)) is not None:
        places["country"], read["country"] = codes, str(codes.name)
        countries.check(places, source)
        if "name" not in columns and is_country_header(read["name"]):
            _refuse_capitals(source, places, capital_headers(layout.titles), read["name"])
    for advice in unread_lookalikes(layout.titles, read, columns):
        warnings.warn(f"{path}: {advice}.", stacklevel=2)
    headers = [title for title in layout.titles if title and title not in gazetteer.COLUMNS]
    return Sheet(source, places, headers, cells["latitude"].head(1000).tolist(), read)


def check_places(places: pd.DataFrame, others: Collection[str] = ()) -> Sheet:
    """Hold a table that was made in memory to the rules for a file."""
    if not isinstance(places, pd.DataFrame) or not set(REQUIRED) <= set(places) or places.empty:
        raise TableError(f"places: give a DataFrame with rows of {', '.join(REQUIRED)}.")
    places = places.rename(columns=str).reset_index(drop=True).rename_axis("row")
    cells = places[[c for c in places if c in (*gazetteer.COLUMNS, *others)]]
    cells = cells.astype(object).where(cells.notna(), None).map(to_cell).astype(object)
    cells = values.complete(values.with_populations(cells, "places"), "places", skip=None)
    checked = values.with_names_and_positions(cells, "places")
    if "country" in checked:
        checked["country"] = countries.codes_of(checked["country"])
        countries.check(checked, "places")
    return Sheet("places", checked, list(places), ["0.0"])


def _layout(source: str, first: Row, columns: Columns, others: Collection[str] | None) -> _Layout:
    line, header = first
    where = f"{source}, line {line}" if line else source
    fields, titles = find_columns(header, columns, where), [label(cell) or "" for cell in header]
    further = {}
    for position, title in enumerate(titles):
        if title and title not in gazetteer.COLUMNS and (others is None or title in others):
            if title in further:
                raise TableError(f"{where}: two columns are called {title!r}. Rename one.")
            further[title] = position
    is_settled = "country" in fields or "country" in columns
    return _Layout(titles, fields, [] if is_settled else perhaps_countries(header), further)


def _grid(source: str, body: Iterable[Row], layout: _Layout, skip: bool) -> pd.DataFrame:
    """The cells that are used, by their line and their column's position."""
    width, used = len(layout.titles), layout.used
    needed = max(layout.fields[field][0] for field in REQUIRED) + 1
    axes = sorted(layout.fields[field][0] for field in ("latitude", "longitude"))
    lines, records, shifted = [], [], None
    for line, cells in body:
        if (len(cells) < needed and not skip) or any(cell != "" for cell in cells[width:]):
            quote = "Quote what holds the separator, such as decimal commas"
            raise TableError(
                f"{source}, line {line}: {len(cells)} fields, but the header has {width}. "
                f"{quote if len(cells) > width else f'Complete the row, or set {values.SKIP}'}."
            )
        cells += [""] * (width - len(cells))
        if not shifted and axes[1] == axes[0] + 1 and _are_split_decimals(cells[axes[0] :]):
            shifted = f"line {line}: {','.join(map(str, cells[axes[0] :][:4]))}"
        lines.append(line)
        records.append(tuple(cells[column] for column in used))
    if shifted:
        warnings.warn(
            f"{source}, {shifted} may be two numbers with decimal commas, but the first two of the "
            "four are read as the position. If so, quote the numbers or write them with points.",
            stacklevel=2,
        )
    return pd.DataFrame(records, index=lines, columns=used, dtype=object)


def _are_split_decimals(cells: list[Cell]) -> bool:
    if not (isinstance(cells[1], str) and cells[1].isdigit()):
        return False
    return bool(re.fullmatch(r"-?\d{1,3},\d+,-?\d{1,3},\d+", ",".join(map(str, cells[:4]))))


def _fields(source: str, grid: pd.DataFrame, layout: _Layout) -> pd.DataFrame:
    """The cells by their field or header, but for the countries."""
    fields = {name: own for name, own in layout.fields.items() if name != "country"}
    for column in {*chain(*layout.fields.values()), *layout.others.values()}:
        if len(formulas := grid[column][[isinstance(cell, Formula) for cell in grid[column]]]):
            raise TableError(
                f"{row_of(formulas, source)}: the {layout.titles[column]} is a formula with no "
                "stored value. Open the workbook in a spreadsheet program, and save it."
            )
    for field, (first, *rest) in fields.items():
        if not all(grid[column].equals(grid[first]) for column in rest):
            rivals = " and ".join(repr(layout.titles[column]) for column in fields[field])
            are_pairs = fields[field] == fields["latitude"] == fields["longitude"]
            cure = cure_for("latitude: HEADER, longitude" if are_pairs else field)
            raise TableError(f"{source}: the columns {rivals} could each be the {field}. {cure}")
    columns = {field: own[0] for field, own in fields.items()} | layout.others
    cells = pd.DataFrame({name: grid[column] for name, column in columns.items()}, dtype=object)
    if (both := columns["latitude"]) == columns["longitude"] and len(cells):
        title = layout.titles[both]
        split = partial(
            numbers.position, first=first_axis(title), is_geometry=is_geometry_header(title)
        )
        pairs = parsed(grid[both].rename(title), split, source)
        cells["latitude"], cells["longitude"] = pairs.str[0], pairs.str[1]
    return cells


def _towns(source: str, cells: pd.DataFrame) -> pd.DataFrame:
    others = cells["feature_class"][cells["feature_class"] != "P"].value_counts()
    if others.sum() == len(cells):
        wanted = f"`where: {{feature_class: [{others.index[0]}]}}`"
        raise TableError(f"{source} holds no towns. Choose other features, as in {wanted}.")
    if len(others):
        counts = ", ".join(f"{count:,} of class {kind}" for kind, count in others.items())
        warnings.warn(
            f"{source}: {others.sum():,} of {len(cells):,} rows are not towns, and are left out "
            f"({counts}). To choose, set `where: {{feature_class: [P, {others.index[0]}]}}`.",
            stacklevel=2,
        )
    return cells[cells["feature_class"] == "P"]


def _check_size(source: str, count: int, limit: int, may_filter: bool) -> None:
    if count > limit:
        is_cure = may_filter and limit < MAX_ROWS
        cure = "Set or raise `min_population`" if is_cure else "Save a part of them as a file"
        raise TableError(f"{source} has more than {limit:,} rows. {cure}.")


def _check_guessed_names(source: str, names: pd.Series, header: str) -> None:
    cure = f"Add a column of the places' names. {cure_for('name')}"
    if is_country_header(header) and (names.duplicated().any() or names.str.len().max() <= 3):
        raise TableError(
            f"{source} has no name column, and its country column holds codes or repeats. {cure}"
        )
    if names.str.match(values.IDS).mean() > 0.5:
        raise TableError(
            f"{source}: the column {header!r} holds ids, such as {names.iloc[0]}. {cure}"
        )
    if names.nunique() < len(names) / 5:
        warnings.warn(
            f"{source}: the column {header!r} is read as the name, but {len(names):,} places share "
            f"{names.nunique():,} values, such as {names.iloc[0]!r}. {cure_for('name')}",
            stacklevel=2,
        )


def _refuse_capitals(source: str, places: pd.DataFrame, capitals: list[str], header: str) -> None:
    """Beside a column of capitals, only the positions show that the places are the countries."""
    if capitals and not lie_at_centres(places):
        raise TableError(
            f"{source}: the columns {header!r} and {capitals[0]!r} could each be the name, as the "
            f"positions are not the countries' centres. {cure_for('name')}"
        )
