"""Numbers as people write them. A ValueError says what is wrong with a cell."""

import math
import re
from collections.abc import Iterable

from placeprobe.places.cells import Cell

UNKNOWN = {"", "na", "n/a", "#n/a", "n.a.", "nan", "null", "none", "unknown", "-", "–", "—", "?"}
DECIMAL = r"(?:\d+(?:[.,]\d*)?|[.,]\d+)"
GROUPED = r"[1-9]\d{0,2}([.,])(?:\d{2,3}\1)*\d{3}((?!\1)[.,]\d+)?"
COORDINATE = re.compile(
    rf"""(?P<before>[NSEW])? \s* (?P<sign>[-+−–])? \s*
    (?P<degrees>{DECIMAL}(?:E[-+]?\d+)?) \s*
    (?: [°º˚] \s* (?:(?P<minutes>{DECIMAL}) \s* ['′’] \s*)?
                  (?:(?P<seconds>{DECIMAL}) \s* (?:["″”]|'') \s*)? )?
    (?P<after>[NSEW])?""",
    re.VERBOSE,
)
POINT = re.compile(
    r"(?:SRID=4326;)?(?:MULTI)?POINT ?[ZM]* ?\(+ *(?P<x>[^ (),]+|-?\d+,\d+) +"
    r"(?P<y>[^ (),]+|-?\d+,\d+)(?: +[^ (),]+){0,2} *\)+",
    re.IGNORECASE,
)
#: The first that cuts a cell in two counts. A comma may be a decimal one.
BETWEEN_COORDINATES = (
    ";",
    ", ",
    r"(?<=[NSEW]),? +(?=\d)",
    r"(?<=[^NSEW]) +(?=[NSEW] ?\d)",
    " +",
    ",",
)


def coordinate(cell: Cell, field: str) -> float:
    """Degrees north or east, from '-22.55', '22,55° S' or '22°33′S'."""
    if isinstance(cell, float):
        return cell
    match = COORDINATE.fullmatch(cell.removeprefix("'").upper())
    if not match or (match["before"] and match["after"]):
        raise ValueError("is not a number of degrees. Write it like -22.55 or 22.55 S")
    degrees, minutes, seconds = (
        float((match[part] or "0").replace(",", ".")) for part in ("degrees", "minutes", "seconds")
    )
    if max(minutes, seconds) >= 60:
        raise ValueError("has 60 or more minutes or seconds. Correct it")
    letter, minus = match["before"] or match["after"], match["sign"] not in (None, "+")
    if letter and letter not in ("NS" if field == "latitude" else "EW"):
        raise ValueError(f"has the letter {letter}. Are latitude and longitude swapped?")
    if letter and minus:
        raise ValueError("has both a minus sign and a hemisphere. Keep one")
    value = degrees + minutes / 60 + seconds / 3600
    return -value if minus or letter in ("S", "W") else value


def position(cell: Cell, first: str | None, is_geometry: bool) -> tuple[str, str]:
    """The latitude and the longitude that one cell holds. `first` is the one that its header puts
    first, if it names both."""
    text = str(cell).removeprefix("'")
    if text.lower() in UNKNOWN | {"point empty"} or "/genid/" in text:  # Wikidata's unknown
        return "", ""
    if point := POINT.fullmatch(text):
        return point["y"], point["x"]
    if text.startswith("b'"):
        raise ValueError("is in binary form. Save it as WKT, or as two columns")
    if re.match(r"\w*(polygon|linestring|multipoint|collection)", text, re.I):
        raise ValueError("is not a point. Give each place's centre")
    if (is_geometry or text.startswith("[")) and not first:  # A GIS's order is not a web map's.
        raise ValueError("does not show which number is which. Call the column lat_lon or lon_lat")
    for separator in BETWEEN_COORDINATES:
        if len(parts := re.split(separator, text.strip("()[] "))) == 2:
            a, b = (part.strip() for part in parts)
            is_east = a.upper().startswith(("E", "W")) or a.upper().endswith(("E", "W"))
            return (b, a) if first == "longitude" or is_east else (a, b)
    raise ValueError("is not a position. Write it like 41.15, -8.61 or POINT(-8.61 41.15)")


def thousands_mark(populations: Iterable[Cell], coordinates: Iterable[Cell]) -> str | None:
    """Whether '.' or ',' groups the digits of a population such as 7,995, if the table shows it."""
    marks = set()
    for cell in populations:
        if isinstance(cell, str) and not cell.isdigit():
            if found := re.search(r"([.,])\d{2,3}[.,]\d", cell):  # Two marks: the first groups.
                marks.add(found[1])
            elif found := re.search(r"(?:^0|\d{4})([.,])|([.,])(?:\d{1,2}|\d{4,})$", cell):
                marks.add("." if (found[1] or found[2]) == "," else ",")
    if marks:
        return marks.pop() if len(marks) == 1 else None
    decimals = {mark for cell in coordinates for mark in ".," if mark in str(cell)}
    return {".": ",", ",": "."}[decimals.pop()] if len(decimals) == 1 else None


def perhaps_grouped(cells: Iterable[Cell], thousands: str | None) -> str | None:
    """One such as 1.707, if it stands among whole numbers as 748 and no cell shows a decimal."""
    texts = [cell for cell in cells if isinstance(cell, str) and cell.lower() not in UNKNOWN]
    marked = [text for text in texts if not re.fullmatch(r"\d{1,3}", text)]
    if thousands and 0 < len(marked) < len(texts):
        decimal = "." if thousands == "," else ","
        if all(re.fullmatch(rf"[1-9]\d{{0,2}}[{decimal}]\d{{3}}", text) for text in marked):
            return marked[0]
    return None


def population(cell: Cell, thousands: str | None) -> float:
    """A number of people, or NaN where it is unknown."""
    if cell in (-99, "-99"):  # Natural Earth's
        return float("nan")
    if isinstance(cell, float):
        if not 0 <= cell < float("inf"):
            raise ValueError("is not a number of people. Correct it or leave it empty")
        return cell
    if cell.lower() in UNKNOWN:
        return float("nan")
    text = _ungrouped(cell.removeprefix("'").removeprefix("+"))
    grouped = re.fullmatch(GROUPED, text)
    if grouped:
        if len(re.findall("[.,]", text)) == 1 and grouped[1] != thousands:
            raise ValueError("is ambiguous. Write whole people, without a thousands separator")
        text = text.replace(grouped[1], "")
    if not re.fullmatch(rf"{DECIMAL}(?:[eE]\+?\d\d?)?", text):
        raise ValueError("is not a number of people. Correct it or leave it empty")
    return float(text.replace(",", "."))


def unsigned(cell: Cell) -> Cell:
    return cell.removeprefix("'").lstrip("+-−–") if isinstance(cell, str) else cell


def quantity(cell: Cell, thousands: str | None) -> float:
    """Any number, or NaN where it is unknown."""
    if isinstance(cell, str) and cell.lower() in UNKNOWN:
        return float("nan")
    if isinstance(cell, str):
        text = _ungrouped(cell.removeprefix("'").replace("−", "-").replace("–", "-"))
        if match := re.fullmatch(rf"[-+]?{GROUPED}", text):
            marks = re.findall("[.,]", text)
            if len(marks) == 1 and not thousands:
                raise ValueError("is ambiguous. Write it without a thousands separator")
            if len(marks) > 1 or match[1] == thousands:
                text = text.replace(match[1], "")
        is_number = re.fullmatch(rf"[-+]?{DECIMAL}(?:[eE][-+]?\d+)?", text)
        cell = float(text.replace(",", ".")) if is_number else math.nan
    if not math.isfinite(cell):
        raise ValueError("is not a number. Correct it or leave it empty")
    return cell


def _ungrouped(text: str) -> str:
    return re.sub(r"[\s'’_](?=\d{3}(?!\d))", "", text)
