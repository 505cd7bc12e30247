"""Which column of a table holds what."""

import re
from collections.abc import Mapping

from placeprobe.errors import TableError, suggest
from placeprobe.places.rows import Cell
from placeprobe.text import bare

#: From a field to the header of its column, or to None where the column must not be read.
Columns = Mapping[str, str | None]

REQUIRED = ("name", "latitude", "longitude")
COUNTRY_NAMES = "country countryname nation pays land pais paese"
#: The spellings of each field's header. An earlier group wins; a tie is ambiguous.
SPELLINGS = {
    "name": [
        "accentcity",
        "name city cityname town townname place placename toponym nom nombre nome ville stadt "
        "ciudad ort",
        "location settlement municipality capital label",
        COUNTRY_NAMES,
    ],
    "latitude": ["latitude lat latdd latdeg decimallatitude breite breitengrad latitud", "y"],
    "longitude": [
        "longitude lon lng long londd londeg decimallongitude lange langengrad longitud",
        "x",
    ],
    "population": ["population pop inhabitants einwohner poblacion habitants", "popmax people"],
    "country": ["countrycode iso2 isoa2 alpha2 cc", "iso3 isoa3 alpha3", "iso", COUNTRY_NAMES],
}


def _key(cell: Cell) -> str:
    """A header without its unit, as in 'Latitude (°N)' or 'Population [2020]'."""
    return bare(re.sub(r"[(\[].*[)\]]", "", str(cell)))


def _candidates(cells: list[Cell], field: str, columns: Columns) -> list[int]:
    if field in columns:
        wanted = columns[field]
        exact = [i for i, cell in enumerate(cells) if cell == wanted]
        return exact or [
            i for i, cell in enumerate(cells) if wanted and bare(str(cell)) == bare(wanted)
        ]
    keys = [_key(cell) for cell in cells]
    groups = (
        [i for i, key in enumerate(keys) if key in group.split()] for group in SPELLINGS[field]
    )
    return next(filter(None, groups), [])


def header_fit(cells: list[Cell], columns: Columns) -> int:
    """How many of the required fields this row names."""
    return sum(bool(_candidates(cells, field, columns)) for field in REQUIRED)


def find_columns(cells: list[Cell], columns: Columns, where: str) -> dict[str, int]:
    """The position of each field that the header has. `where` starts any error message."""
    headers = [str(cell) for cell in cells if cell != ""]
    positions = {}
    for field in SPELLINGS:
        found = _candidates(cells, field, columns)
        cure = f"Name the right one in the dataset's entry: `columns: {{{field}: HEADER}}`."
        if len(found) > 1:
            rivals = " and ".join(repr(cells[i]) for i in found)
            raise TableError(f"{where}: the columns {rivals} could each be the {field}. {cure}")
        if found:
            positions[field] = found[0]
            _check_unit(str(cells[found[0]]), field, where)
        elif columns.get(field):
            wanted = columns[field]
            raise TableError(f"{where}: no column is called {wanted!r}. {suggest(wanted, headers)}")
        elif field in REQUIRED:
            raise TableError(f"{where}: no {field} column among {headers[:30]}. Add one. {cure}")
    return positions


def is_country_header(cell: Cell) -> bool:
    return _key(cell) in COUNTRY_NAMES.split()


def unread_lookalikes(cells: list[Cell], positions: dict[str, int], columns: Columns) -> list[str]:
    """Advice on headers such as 'pop_2020' that may hold an optional field that was not found."""
    return [
        f"the column {cell!r} is not read. If it is the {field}, set `columns: {{{field}: {cell}}}`"
        for field, stem in (("population", "pop"), ("country", "country"))
        if field not in positions and field not in columns
        for cell in cells
        if stem in bare(str(cell))
    ]


def _check_unit(header: str, field: str, where: str) -> None:
    """Refuse a unit that would change what the numbers mean."""
    misleading = {
        "population": r"thousands?|millions?|mio|mn|[km]|1?[,.' ]?000s?",
        "latitude": r"°? ?s|south|rad(ians)?",
        "longitude": r"°? ?w|west|rad(ians)?",
    }
    if field in misleading and re.search(rf"[(\[](in )?({misleading[field]})[)\]]", header, re.I):
        unit = "people" if field == "population" else "degrees north and east"
        raise TableError(
            f"{where}: the column {header!r} is in another unit. Convert it to {unit}."
        )
