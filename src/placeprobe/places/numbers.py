"""Parsing coordinates and numbers in the many notations that people use.

The parsers raise a ValueError whose text continues a sentence that begins with the cell, such as
"the latitude 'north' …". `columns.parsed` adds that beginning.
"""

import math
import re
from collections.abc import Iterable

from placeprobe.places.rows import Cell

#: The cells, in lower case, that stand for a missing value.
UNKNOWN = {"", "na", "n/a", "#n/a", "n.a.", "nan", "null", "none", "unknown", "-", "–", "—", "?"}
DECIMAL = r"(?:\d+(?:[.,]\d*)?|[.,]\d+)"
#: A number with thousands separators, such as 1,234.5 or 12,34,567. Group 1 is the separator.
GROUPED = r"[-+]?[1-9]\d{0,2}([.,])(?:\d{2,3}\1)*\d{3}((?!\1)[.,]\d+)?"
COORDINATE = re.compile(
    rf"""(?P<before>[NSEW])? \s* (?P<sign>[-+−–])? \s*
    (?P<degrees>{DECIMAL}(?:E[-+]?\d+)?) \s*
    (?: [°º˚] \s* (?:(?P<minutes>{DECIMAL}) \s* ['′’] \s*)?
                  (?:(?P<seconds>{DECIMAL}) \s* (?:["″”]|'') \s*)? )?
    (?P<after>[NSEW])?""",
    re.VERBOSE,
)
#: Degrees, minutes and any seconds with nothing between them, as in 4154N or 0122915E.
PACKED = re.compile(r"(\d\d(?=.*[NS])|\d{3}(?=.*[EW]))(\d\d(?:\.\d+)?|\d{4}(?:\.\d+)?) ?([NSEW])")
POINT = re.compile(
    r"(?:SRID=4326;)?(?:MULTI)?POINT ?[ZM]* ?\(+ *(?P<x>[^ (),]+|-?\d+,\d+) +"
    r"(?P<y>[^ (),]+|-?\d+,\d+)(?: +[^ (),]+){0,2} *\)+",
    re.IGNORECASE,
)
#: Separators between two coordinates in one cell. The first that yields two parts is used. A lone
#: comma comes last, because it may be a decimal mark.
BETWEEN_COORDINATES = (
    ";",
    ", ",
    r"(?<=[NSEW]),? +(?=\d)",
    r"(?<=[^NSEW]) +(?=[NSEW] ?\d)",
    r"(?<=\d[NS])(?=\d)",
    " +",
    ",",
)


def is_unknown(cell: Cell) -> bool:
    """Return whether a cell is empty or holds a placeholder such as "n/a"."""
    return isinstance(cell, str) and cell.lower() in UNKNOWN


def coordinate(cell: Cell, field: str) -> float:
    """Parse a latitude or longitude such as "-22.55", "22,55° S" or "22°33′S" to signed degrees."""
    if isinstance(cell, float):
        return cell
    match = COORDINATE.fullmatch(_unpacked(cell.removeprefix("'").upper()))
    if not match or (match["before"] and match["after"]):
        raise ValueError("is not a number of degrees. Write it like -22.55 or 22.55 S")
    parts = match.group("degrees", "minutes", "seconds")
    degrees, minutes, seconds = (float((part or "0").replace(",", ".")) for part in parts)
    if max(minutes, seconds) >= 60:
        raise ValueError("has 60 or more minutes or seconds. Correct it")
    letter, minus = match["before"] or match["after"], match["sign"] not in (None, "+")
    if letter and letter not in ("NS" if field == "latitude" else "EW"):
        raise ValueError(f"has the letter {letter}. Are latitude and longitude swapped?")
    if letter and minus:
        raise ValueError("has both a minus sign and a hemisphere letter. Remove one of them")
    value = degrees + minutes / 60 + seconds / 3600
    return -value if minus or letter in ("S", "W") else value


def _unpacked(text: str) -> str:
    """Write a packed coordinate such as 4154N as 41°54'N. Return any other text as it is."""
    if not (packed := PACKED.fullmatch(text)):
        return text
    degrees, rest, letter = packed.groups()
    has_seconds = rest[2:3].isdigit()
    return (
        f"{degrees}°{rest[:2]}'{rest[2:]}″{letter}" if has_seconds else f"{degrees}°{rest}'{letter}"
    )


def position(cell: Cell, first: str | None, is_geometry: bool) -> tuple[str, str]:
    """Split a cell that holds both coordinates into the text of its latitude and longitude.

    `first` is the coordinate that the column's header names first, if it names both. `is_geometry`
    says that the header is one that GIS software writes, such as `geom`.
    """
    text = str(cell).removeprefix("'")
    # Wikidata writes an unknown value as a URL that contains /genid/.
    if text.lower() in UNKNOWN | {"point empty"} or "/genid/" in text:
        return "", ""
    if point := POINT.fullmatch(text):
        return point["y"], point["x"]
    if text.startswith("b'"):
        raise ValueError("is in binary form. Save it as WKT, or as two columns")
    if re.match(r"\w*(polygon|linestring|multipoint|collection)", text, re.I):
        raise ValueError("is not a point. Give each place's centre")
    # GIS software puts the longitude first and web maps the latitude, so the order is not guessed.
    if (is_geometry or text.startswith("[")) and not first:
        raise ValueError("does not show which number is which. Call the column lat_lon or lon_lat")
    for separator in BETWEEN_COORDINATES:
        if len(parts := re.split(separator, text.strip("()[] "))) == 2:
            a, b = (part.strip() for part in parts)
            is_east = a.upper().startswith(("E", "W")) or a.upper().endswith(("E", "W"))
            return (b, a) if first == "longitude" or is_east else (a, b)
    raise ValueError("is not a position. Write it like 41.15, -8.61 or POINT(-8.61 41.15)")


def thousands_mark(cells: Iterable[Cell], coordinates: Iterable[Cell]) -> str | None:
    """Infer whether "." or "," is the thousands separator in a column of numbers.

    The numbers themselves decide if any is unambiguous. Otherwise the separator is the mark that
    the coordinates do not use for decimals. The result is None if the evidence is missing or
    conflicts.
    """
    marks = set()
    for cell in cells:
        if isinstance(cell, str) and not cell.isdigit():
            # If a number has two marks, the first is a thousands separator.
            if found := re.search(r"([.,])\d{2,3}[.,]\d", cell):
                marks.add(found[1])
            elif found := re.search(r"(?:^0|\d{4})([.,])|([.,])(?:\d{1,2}|\d{4,})$", cell):
                marks.add("." if (found[1] or found[2]) == "," else ",")
    if marks:
        return marks.pop() if len(marks) == 1 else None
    decimals = {mark for cell in coordinates for mark in ".," if mark in str(cell)}
    return {".": ",", ",": "."}[decimals.pop()] if len(decimals) == 1 else None


def perhaps_grouped(cells: Iterable[Cell], thousands: str | None) -> str | None:
    """Return a cell whose decimal mark may really be a thousands separator, or None.

    An example is "1.707" in a column whose other cells are like it, or are whole numbers like
    "748".
    """
    texts = [cell for cell in cells if isinstance(cell, str) and cell.lower() not in UNKNOWN]
    marked = [text for text in texts if not re.fullmatch(r"\d{1,3}", text)]
    if thousands and 0 < len(marked) < len(texts):
        decimal = "." if thousands == "," else ","
        if all(re.fullmatch(rf"[1-9]\d{{0,2}}[{decimal}]\d{{3}}", text) for text in marked):
            return marked[0]
    return None


def population(cell: Cell, thousands: str | None) -> float:
    """Parse a number of people. An unknown one, which Natural Earth writes as -99, becomes NaN."""
    if is_unknown(cell) or cell in (-99, "-99"):
        return math.nan
    people = _to_float(cell, thousands, is_count=True)
    if not 0 <= people < math.inf:
        raise ValueError("is not a number of people. Correct it or leave it empty")
    return people


def unsigned(cell: Cell) -> Cell:
    """Remove the sign from a number that is written as text."""
    return cell.removeprefix("'").lstrip("+-−–") if isinstance(cell, str) else cell


def quantity(cell: Cell, thousands: str | None) -> float:
    """Parse any finite number. An unknown one becomes NaN."""
    if is_unknown(cell):
        return math.nan
    number = _to_float(cell, thousands, is_count=False)
    if not math.isfinite(number):
        raise ValueError("is not a number. Correct it or leave it empty")
    return number


def _to_float(cell: Cell, thousands: str | None, is_count: bool) -> float:
    """Parse a number that may have thousands separators. Return NaN if the cell is not a number.

    In a number such as "7.995", the mark could be either kind. It separates thousands if it equals
    `thousands`, and is a decimal mark if `thousands` is the other mark. It is refused as ambiguous
    if `thousands` is None, or if it would make a count fractional.
    """
    if not isinstance(cell, str):
        return cell
    text = cell.removeprefix("'").replace("−", "-").replace("–", "-")
    text = re.sub(r"[\s'’_](?=\d{3}(?!\d))", "", text)  # as in 1 000 or 1'000
    if grouped := re.fullmatch(GROUPED, text):
        if len(re.findall("[.,]", text)) > 1 or grouped[1] == thousands:
            text = text.replace(grouped[1], "")
        elif is_count or not thousands:
            raise ValueError("is ambiguous. Write it without a thousands separator")
    pattern = rf"\+?{DECIMAL}([eE]\+?\d\d?)?" if is_count else rf"[-+]?{DECIMAL}([eE][-+]?\d+)?"
    return float(text.replace(",", ".")) if re.fullmatch(pattern, text) else math.nan
