"""The bytes of a table's file, unpacked, and never more of them than the limit."""

import bz2
import gzip
import io
import lzma
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any
from zipfile import ZipFile

from placeprobe.errors import PlaceprobeError, TableError, reason

MAX_BYTES = 500_000_000
ZIP = b"PK\x03\x04"
OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".geojson", ".json", ".parquet", ".xlsx")


def unpacked(path: Path) -> bytes:
    """A workbook is a zip archive too, and stays one."""
    if not path.is_file():
        raise TableError(f"{path}: no such file. Relative paths start at {Path.cwd()}.")
    require_small(path, path.stat().st_size)
    data = path.read_bytes()
    for magic, opener in OPENERS.items():
        if data.startswith(magic):
            with readable(path, "compressed file"), opener(io.BytesIO(data)) as file:
                size = 0
                while block := file.read(1 << 20):  # Counted first, so that a bomb takes no memory.
                    size += len(block)
                    require_small(path, size)
                file.seek(0)
                return file.read()
    if data.startswith(ZIP):
        with readable(path, "zip archive or xlsx workbook"), ZipFile(io.BytesIO(data)) as archive:
            if "[Content_Types].xml" not in archive.namelist():
                member = archive.getinfo(_only_table(path, archive.namelist()))
                require_small(path, member.file_size)
                with archive.open(member) as file:
                    return file.read(member.file_size)
    return data


def require_small(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise TableError(
            f"{path} is larger than {MAX_BYTES // 10**6} MB, once unpacked. "
            "Save a copy with only the rows and columns that you need."
        )


@contextmanager
def readable(path: Path, kind: str) -> Iterator[None]:
    """Each format's library has exceptions of its own for a damaged file."""
    try:
        yield
    except PlaceprobeError:
        raise
    except Exception as error:
        raise TableError(
            f"{path} is damaged, or is no {kind} ({reason(error)}). Fetch or save it again."
        ) from None


def _only_table(path: Path, names: list[str]) -> str:
    def is_table(name: str) -> bool:
        file = PurePosixPath(name.lower())
        is_note = file.name.startswith((".", "readme", "licen", "copying"))
        return file.suffix in TABLE_SUFFIXES and not is_note

    tables = [name for name in names if is_table(name)]
    if any(name.endswith(".shp") for name in names):
        raise TableError(f"{path} is a shapefile. Export its points as GeoJSON or CSV.")
    if not tables:
        raise TableError(f"{path} holds no table, but {names[:5]}. Save the places as CSV or xlsx.")
    if len(tables) > 1:
        raise TableError(f"{path} holds several tables: {tables[:5]}. Unpack it, and give one.")
    return tables[0]
