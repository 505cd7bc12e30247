"""The rows of an xlsx workbook."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice, repeat
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from placeprobe.errors import TableError
from placeprobe.places.archives import readable, require_small
from placeprobe.places.cells import HEAD_ROWS, Cell, Fit, Formula, Row, best_fit, to_cell

LAST_ROW = 1_048_576


def workbook_rows(path: Path, data: bytes, fit: Fit) -> Iterator[Row]:
    """Of the sheet that fits best."""
    from openpyxl import load_workbook

    with _opened(path, data) as archive:
        book = load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        heads = {sheet.title: _head(sheet) for sheet in book.worksheets}
        fits = {title: best_fit(enumerate(head), fit) for title, head in heads.items()}
        best = max(fits, key=fits.__getitem__)
        rivals = [title for title, score in fits.items() if score == fits[best] > 0]
        if len(rivals) > 1:
            raise TableError(f"{path}: the sheets {rivals} all hold such a table. Keep one.")

        # A row may be styled far to the right of the table, and would be read to its end.
        width = max(map(len, heads[best]), default=0) + 1
        formulas: Iterator[Any] = repeat([None] * width)
        if _mentions(archive, "worksheets/", rb"<(\w+:)?f[ >/]"):
            written = load_workbook(io.BytesIO(data), read_only=True)[best]
            written.reset_dimensions()
            formulas = written.iter_rows(max_col=width)
        # XlsxWriter stores 0 for every formula, and asks the next program to work them out.
        is_stale = _mentions(archive, "workbook.xml", rb'fullCalcOnLoad="(1|true)"')
        rows = zip(book[best].iter_rows(max_col=width), formulas, strict=False)
        for line, (stored, typed) in enumerate(rows, 1):
            if line > LAST_ROW:
                raise ValueError(f"it has more than {LAST_ROW:,} rows")
            yield line, [_cell(a, b, is_stale) for a, b in zip(stored, typed, strict=True)]


def most_rows(path: Path, data: bytes) -> int:
    """In any sheet, of those that end with a value."""
    with _opened(path, data) as archive:
        sheets = (archive.read(name) for name in archive.namelist() if "worksheets/" in name)
        return max((sheet.count(b"></c></row>") for sheet in sheets), default=0)


@contextmanager
def _opened(path: Path, data: bytes) -> Iterator[ZipFile]:
    with readable(path, "xlsx workbook"), ZipFile(io.BytesIO(data)) as archive:
        require_small(path, sum(member.file_size for member in archive.infolist()))
        yield archive


def _head(sheet: Any) -> list[list[Cell]]:
    sheet.reset_dimensions()  # Some programs record a wrong size.
    rows = islice(sheet.iter_rows(values_only=True), HEAD_ROWS)
    return [_trimmed(["" if value is None else to_cell(value) for value in row]) for row in rows]


def _trimmed(cells: list[Cell]) -> list[Cell]:
    while cells and cells[-1] == "":
        cells.pop()
    return cells


def _cell(stored: Any, typed: Any, is_stale: bool) -> Cell:
    is_formula = typed is not None and typed.data_type == "f" and stored.data_type == "n"
    if is_formula and (stored.value is None or (is_stale and stored.value == 0)):
        return Formula(typed.value if isinstance(typed.value, str) else "=")
    return to_cell(stored.value)


def _mentions(archive: ZipFile, part: str, pattern: bytes) -> bool:
    return any(
        re.search(pattern, archive.read(name)) for name in archive.namelist() if part in name
    )
