"""SHA-256 of values and of files."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from placeprobe.files import STATE, PathLike, read_json, write_json


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def file_state(path: Path) -> list[int]:
    """Its size, and numbers of which one changes whenever it is written or replaced."""
    status = path.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]


def checksum(path: PathLike, again: bool = False) -> str:
    """Unless `again`, a large file is read only if it was touched since the last time."""
    path = Path(path)
    seen = file_state(path)
    is_large, note = seen[0] > 10**7, STATE / "checksums" / digest(str(path.absolute()))
    if is_large and not again:
        with suppress(OSError, ValueError):
            last_seen, known = read_json(note)
            if last_seen == seen:
                return str(known)
    with path.open("rb") as file:
        content = hashlib.file_digest(file, "sha256").hexdigest()
    if is_large:
        with suppress(OSError):  # Only a cache.
            write_json(note, [seen, content])
    return content


def checksums(paths: Iterable[PathLike]) -> dict[str, str]:
    """Of each file, and of each file in a folder that is not hidden."""
    files = []
    for path in map(Path, paths):
        files += sorted(path.rglob("[!.]*")) if path.is_dir() else [path]
    return {str(file): checksum(file) for file in files if not file.is_dir()}


def changed(known: Mapping[str, str], again: bool = False) -> list[str]:
    """The files that are gone, or no longer have their checksum."""
    return [p for p, value in known.items() if not Path(p).is_file() or checksum(p, again) != value]


def files_digest(paths: Iterable[Path]) -> str:
    """Of the files' names and content."""
    return digest({path.name: checksum(path) for path in paths})
