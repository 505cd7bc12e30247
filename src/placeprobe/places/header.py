"""Which column of a table holds what."""

import re
from collections.abc import Mapping

from placeprobe.errors import TableError, suggest
from placeprobe.places.cells import Cell
from placeprobe.text import bare

#: From a field to the header of its column, or to None where the column must not be read.
Columns = Mapping[str, str | None]

REQUIRED = ("name", "latitude", "longitude")
COUNTRY_NAMES = "country countryname nation pays land pais paese"
AXIS = "(geo|gps|wgs84|decimal|point|intpt)?%s(deg|degrees|dec|decimal|dd|wgs84)?"
CAPITALS = "capitalname capitalcity"
GEOMETRY = "wkt geom geometry thegeom"
LATITUDE, LONGITUDE = "lat(itude)?", "(lon|lng|long|longitude)"
BOTH = (
    f"(geo|gps)?(coordinates?|coords?|point|position|location)(2d|location)? {LATITUDE}{LONGITUDE} "
    f"{LONGITUDE}{LATITUDE} gps {GEOMETRY}"
)
#: The spellings of each field's header, as patterns. An earlier group wins.
SPELLINGS = {
    "name": [
        "accentcity",
        "name city cityname town townname place placename toponym nom nombre nome ville stadt "
        "ciudad ort",
        "location settlement municipality capital label",
        "(settlement|municipality|village|location|feature)name",
        COUNTRY_NAMES,
        CAPITALS,
    ],
    "latitude": [
        "latitude lat latdd latdeg decimallatitude breite breitengrad latitud",
        AXIS % LATITUDE,
        "y",
        f"(capital|city|centroid){LATITUDE}",
    ],
    "longitude": [
        "longitude lon lng long londd londeg decimallongitude lange langengrad longitud",
        AXIS % LONGITUDE,
        "x",
        f"(capital|city|centroid){LONGITUDE}",
    ],
    "population": ["population pop inhabitants einwohner poblacion habitants", "popmax people"],
    "country": ["countrycode iso2 isoa2 alpha2 cc", "iso3 isoa3 alpha3", "iso", COUNTRY_NAMES],
}
#: These hold the country only if their cells fit the positions.
PERHAPS_COUNTRY = "code code[23] adm0a3 .*(country|cntr|ctry).* iso.*"
STEMS = {"population": "pop", "country": "country"}


def cure_for(field: str) -> str:
    return f"Name the right one in the dataset's entry: `columns: {{{field}: HEADER}}`."


def _keys(cells: list[Cell]) -> list[str]:
    """Headers without their units, as in 'Latitude (°N)'. In Wikidata's exports `city` holds
    addresses, and `cityLabel` stands for it."""
    keys = [bare(re.sub(r"[(\[].*[)\]]", "", str(cell)[:200])) for cell in cells]
    labelled = [
        key.removesuffix("label")
        for key, cell in zip(keys, cells, strict=True)
        if re.fullmatch(r"\??\w*[a-z]Label", str(cell))
    ]
    labels = {f"{key}label": key for key in labelled}
    subjects = [label for label, key in labels.items() if key not in COUNTRY_NAMES.split()]
    if subjects and "name" not in keys:
        labels[subjects[0]] = "name"
    return ["" if key in labelled else labels.get(key, key) for key in keys]


def _spelt(keys: list[str], group: str) -> list[int]:
    pattern = re.compile(group.replace(" ", "|"))
    return [i for i, key in enumerate(keys) if pattern.fullmatch(key)]


def _candidates(cells: list[Cell], columns: Columns) -> dict[str, list[int]]:
    keys, found = _keys(cells), {}
    for field, groups in SPELLINGS.items():
        if field not in columns:
            found[field] = next(filter(None, (_spelt(keys, group) for group in groups)), [])
        elif wanted := columns[field]:
            exact = [i for i, cell in enumerate(cells) if cell == wanted]
            found[field] = exact or [i for i, c in enumerate(cells) if bare(str(c)) == bare(wanted)]
        else:
            found[field] = []
    are_capitals = any(keys[i].startswith("capital") for i in found["latitude"])
    if are_capitals and "name" not in columns and found["name"] == _spelt(keys, COUNTRY_NAMES):
        found["name"] = _spelt(keys, CAPITALS) or found["name"]
    if not any(found[axis] or axis in columns for axis in REQUIRED[1:]):
        both = [i for i in _spelt(keys, BOTH) if i not in found["name"]]
        found["latitude"] = found["longitude"] = both
    return found


def header_fit(cells: list[Cell], columns: Columns) -> int:
    """How many of the required fields this row names."""
    found = _candidates(cells, columns)
    return sum(bool(found[field]) for field in REQUIRED)


def find_columns(cells: list[Cell], columns: Columns, where: str) -> dict[str, list[int]]:
    """For each field of the header, the columns that may hold it. `where` starts any error."""
    headers = [str(cell)[:60] for cell in cells if cell != ""]
    parts = (part for header in headers for part in re.split("[;\t|]", header))
    decimals = [part for part in parts if re.fullmatch(r"-?\d{1,3}[.,]\d*[1-9]\d*", part)]
    if len(decimals) > 1 and max(header_fit(cells, {}), header_fit(cells, columns)) < 2:
        raise TableError(
            f"{where}: {headers[:8]} is a place, so the table has no header row. Add one that "
            "names each column, among them name, latitude and longitude."
        )
    found = {field: own for field, own in _candidates(cells, columns).items() if own}
    for field in SPELLINGS:
        if field in found:
            _check_unit(str(cells[found[field][0]]), field, where)
        elif wanted := columns.get(field):
            raise TableError(f"{where}: no column is called {wanted!r}. {suggest(wanted, headers)}")
        elif field in REQUIRED:
            raise TableError(
                f"{where}: no {field} column among {headers[:30]}. Add one. {cure_for(field)}"
            )
    return found


def perhaps_countries(cells: list[Cell]) -> list[int]:
    return _spelt(_keys(cells), PERHAPS_COUNTRY)


def is_country_header(cell: Cell) -> bool:
    return _keys([cell])[0] in COUNTRY_NAMES.split()


def capital_headers(cells: list[str]) -> list[str]:
    return [cells[i] for i in _spelt(_keys(list(cells)), CAPITALS)]


def is_geometry_header(cell: Cell) -> bool:
    return _keys([cell])[0] in GEOMETRY.split()


def is_target_header(cell: Cell) -> bool:
    """Whether it names a coordinate or a population. `x` and `y` may be anything."""
    key, fields = _keys([cell])[0], ("latitude", "longitude", "population")
    is_spelt = any(_spelt([key], group) for field in fields for group in SPELLINGS[field])
    return is_spelt and len(key) > 1


def first_axis(cell: Cell) -> str | None:
    """Which coordinate comes first in a header that names both."""
    text = bare(str(cell))
    latitude, longitude = re.search(LATITUDE, text), re.search(LONGITUDE, text)
    if not (latitude and longitude):
        return {"xy": "longitude", "yx": "latitude"}.get(text[-2:])
    return "latitude" if latitude.start() < longitude.start() else "longitude"


def unread_lookalikes(cells: list[str], read: Mapping[str, str], columns: Columns) -> list[str]:
    """Advice on headers such as 'pop_2020' that may hold a field that was not found."""
    stems = {field: stem for field, stem in STEMS.items() if field not in read}
    if is_country_header(read["name"]):
        stems["name"] = "name"
    return [
        f"the column {cell!r} is not read. If it is the {field}, set `columns: {{{field}: {cell}}}`"
        for field, stem in stems.items()
        if field not in columns
        for cell in cells
        if stem in bare(str(cell)) and cell not in read.values()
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
