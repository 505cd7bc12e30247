"""A table file of any supported format, as numbered rows of cells."""

import csv
import io
import json
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from placeprobe.errors import TableError
from placeprobe.places.archives import MAX_BYTES, ZIP, readable, require_small, unpacked
from placeprobe.places.cells import Cell, Fit, Row, Rows, best_fit, to_cell
from placeprobe.places.workbook import most_rows, workbook_rows
from placeprobe.text import decode

SEPARATORS = ",;\t|"
GEONAMES_HEADER = (
    "geonameid name asciiname alternatenames latitude longitude feature_class feature_code "
    "country cc2 admin1 admin2 admin3 admin4 population elevation dem timezone modified"
)
GEONAMES_ROW = re.compile(r"\s*\d+(\t[^\t\n]*){3}(\t-?[\d.]+){2}(\t[^\t\n]*){13}(\n|$)")


def read_rows(path: Path, fit: Fit, encoding: str | None = None) -> Rows:
    """`fit` picks the separator of a text file and the sheet of a workbook."""
    data = unpacked(path)
    if data.startswith(b"PAR1"):
        return _parquet(path, data)
    if data.startswith(ZIP):
        return Rows(
            workbook_rows(path, data, fit), lambda _: most_rows(path, data), starts_slowly=True
        )
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise TableError(f"{path} is an old or locked workbook. Save it as CSV or xlsx.")
    if data.startswith(b"SQLite format") or data[257:262] == b"ustar":
        raise TableError(f"{path} is a GeoPackage or a tar archive. Give its table, as CSV.")
    text = decode(data, path, encoding)
    head = text[:100_000]
    if re.match(r'''\s*(\[\s*)?\{\s*"''', head):
        return _geojson(path, text)
    if GEONAMES_ROW.match(head):
        return Rows(_dump(text), lambda limit: text.count("\t") // 18 + 1, is_dump=True)
    separator = max(SEPARATORS, key=lambda s: best_fit(_split(path, head, s, strict=False), fit))
    return Rows(_split(path, text, separator, strict=True), partial(_count, text, separator))


def _parquet(path: Path, data: bytes) -> Rows:
    import pyarrow.parquet as pq

    def rows() -> Iterator[Row]:
        with readable(path, "Parquet file"):
            yield 0, list(file.schema_arrow.names)
            line = size = 0
            for batch in file.iter_batches(256):  # One stored text may stand for many cells.
                size += batch.nbytes
                require_small(path, size)
                for values in zip(*(column.to_pylist() for column in batch), strict=True):
                    line += 1
                    yield line, [to_cell(value) for value in values]

    with readable(path, "Parquet file"):
        file = pq.ParquetFile(io.BytesIO(data))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        require_small(path, sum(group.total_byte_size for group in groups))
    return Rows(rows(), lambda limit: file.metadata.num_rows + 1)


def _geojson(path: Path, text: str) -> Rows:
    """Each feature's properties, and its geometry as well-known text."""

    def rows() -> Iterator[Row]:
        with readable(path, "GeoJSON file of one FeatureCollection"):
            content = json.loads(text)
            if not isinstance(content, dict) or not isinstance(content.get("features"), list):
                raise TableError(f"{path} is JSON, but no FeatureCollection. Save it as CSV.")
            records = [
                (feature.get("properties") or {}) | {"geometry": _shape(feature.get("geometry"))}
                for feature in content["features"]
            ]
            header: list[Cell] = list(dict.fromkeys(key for record in records for key in record))
            yield 0, header
            for number, record in enumerate(records, 1):
                yield number, [to_cell(record.get(key)) for key in header]

    has_points = bool(re.search(r'"type"\s*:\s*"(Multi)?Point"', text))
    count = text.count('"Feature"') + 1
    return Rows(rows(), lambda _: count, "feature", starts_slowly=True, has_points=has_points)


def _shape(geometry: dict[str, Any] | None) -> str:
    if not geometry or geometry.get("coordinates") == []:
        return ""
    if geometry["type"] == "MultiPoint" and len(geometry["coordinates"]) == 1:
        geometry = {"type": "Point", "coordinates": geometry["coordinates"][0]}
    if geometry["type"] != "Point":
        return f"{geometry['type']}(…)"
    longitude, latitude = geometry["coordinates"][:2]
    return f"Point({longitude} {latitude})"


def _dump(text: str) -> Iterator[Row]:
    yield 0, list(GEONAMES_HEADER.split())
    for line, row in enumerate(io.StringIO(text, newline=None), 1):  # Dumps never quote.
        yield line, [cell.strip() for cell in row.split("\t")]


def _reader(text: str, separator: str) -> Any:
    csv.field_size_limit(MAX_BYTES)  # An unused column may hold a country's whole outline.
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _count(text: str, separator: str, limit: int) -> int:
    if max(text.count("\n"), text.count("\r")) < limit - 1:
        return 0
    try:
        return sum(islice(filter(None, map(any, _reader(text, separator))), limit))
    except csv.Error:  # Reading the rows names the line.
        return 0


def _split(path: Path, text: str, separator: str, strict: bool) -> Iterator[Row]:
    reader, line = _reader(text, separator), 1
    try:
        for cells in reader:
            # A cell may hold a line break, but one that holds whole rows has lost its end.
            if strict and any(
                "\n" in c and c.count(separator) >= max(len(cells), 2) for c in cells
            ):
                raise csv.Error("a quoted cell runs on over other rows")
            yield line, [cell.strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise TableError(f"{path}, line {line}: {error}. Close or remove the quote.") from None
