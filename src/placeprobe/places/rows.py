"""A table file of any supported format, as numbered rows of cells."""

import csv
import io
import re
import warnings
from collections.abc import Callable, Iterator
from decimal import Decimal
from itertools import islice
from pathlib import Path
from zipfile import BadZipFile

from placeprobe.errors import TableError, reason
from placeprobe.text import decode

#: Text as it was typed, or a number where the format stores numbers. An empty cell is "".
Cell = str | float
Row = tuple[int, list[Cell]]

MAX_BYTES = 500_000_000
#: The header is looked for among this many rows, below any titles and comments.
HEAD_ROWS = 100
SEPARATORS = ",;\t|"
GEONAMES_HEADER = (
    "geonameid name asciiname alternatenames latitude longitude class code country cc2 "
    "admin1 admin2 admin3 admin4 population elevation dem timezone modified"
)


def read_rows(
    path: Path, fit: Callable[[list[Cell]], int], encoding: str | None = None
) -> Iterator[Row]:
    """The rows that are not empty, each with its line number.

    `fit` scores a row as the table's first. It picks the separator of a text file and the
    sheet of a workbook.
    """
    if not path.is_file():
        raise TableError(f"{path}: no such file. Relative paths start at {Path.cwd()}.")
    if path.stat().st_size > MAX_BYTES:
        raise TableError(f"{path} is larger than {MAX_BYTES // 10**6} MB. Keep fewer rows.")
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"PAR1":
        rows = _parquet_rows(path)
    elif magic == b"PK\x03\x04":
        rows = _workbook_rows(path, fit)
    elif magic.startswith((b"\x1f\x8b", b"\xd0\xcf\x11\xe0")):
        raise TableError(f"{path} is compressed or an old workbook. Save it as CSV or xlsx.")
    else:
        rows = _text_rows(path, fit, encoding)
    return ((line, cells) for line, cells in rows if any(cell != "" for cell in cells))


def to_cell(value: object) -> Cell:
    if value is None or value != value:
        return ""
    is_number = isinstance(value, int | float | Decimal) and not isinstance(value, bool)
    if isinstance(value, int) and abs(value) >= 10**15:  # An id, which a float would round.
        return str(value)
    return float(str(value)) if is_number else str(value).strip()


def _parquet_rows(path: Path) -> Iterator[Row]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(path)
        yield 0, list(file.schema_arrow.names)
        records = (record for batch in file.iter_batches() for record in batch.to_pylist())
        for line, record in enumerate(records, 1):
            yield line, [to_cell(value) for value in record.values()]
    except (pa.ArrowException, OSError) as error:
        raise TableError(f"{path} is damaged ({reason(error)}). Save it again.") from None


def _workbook_rows(path: Path, fit: Callable[[list[Cell]], int]) -> Iterator[Row]:
    from openpyxl import load_workbook

    with path.open("rb") as file:
        try:
            book = load_workbook(file, read_only=True, data_only=True)
        except (BadZipFile, KeyError, OSError):
            raise TableError(f"{path} is not an xlsx workbook. Save it as CSV or xlsx.") from None

        def rows(title: str) -> Iterator[Row]:
            book[title].reset_dimensions()  # Some programs record a wrong size.
            for line, values in enumerate(book[title].iter_rows(values_only=True), 1):
                yield line, [to_cell(value) for value in values]

        fits = {sheet.title: _best_fit(rows(sheet.title), fit) for sheet in book.worksheets}
        best = max(fits, key=fits.__getitem__)
        rivals = [title for title, score in fits.items() if score == fits[best] > 0]
        if len(rivals) > 1:
            raise TableError(f"{path}: the sheets {rivals} all hold such a table. Keep one.")
        yield from rows(best)


def _text_rows(path: Path, fit: Callable[[list[Cell]], int], encoding: str | None) -> Iterator[Row]:
    text, used = decode(path, encoding)
    if not encoding and not used.startswith("utf"):
        example = re.search(r"\w{0,20}[^\x00-\x7f]\w{0,20}", text)
        warnings.warn(
            f"{path} is not UTF-8 and was read as {used}. If {example and example[0]!r} is "
            "misspelt, set the dataset's `encoding`.",
            stacklevel=2,
        )
    if re.match(r"\s*\d+(\t[^\t\n]*){3}(\t-?[\d.]+){2}(\t[^\t\n]*){13}(\n|$)", text):
        yield 0, list(GEONAMES_HEADER.split())
        for line, row in enumerate(io.StringIO(text, newline=None), 1):  # Dumps never quote.
            yield line, [cell.strip() for cell in row.split("\t")]
        return
    head = text[:100_000]
    separator = max(SEPARATORS, key=lambda s: _best_fit(_split(path, head, s, strict=False), fit))
    yield from _split(path, text, separator, strict=True)


def _split(path: Path, text: str, separator: str, strict: bool) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    line = 1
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


def _best_fit(rows: Iterator[Row], fit: Callable[[list[Cell]], int]) -> int:
    return max((fit(cells) for _, cells in islice(rows, HEAD_ROWS)), default=0)
