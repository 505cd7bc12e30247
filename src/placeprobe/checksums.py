"""SHA-256 checksums of JSON values and of files."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from placeprobe.files import STATE, PathLike, read_json, write_json


def digest(value: Any) -> str:
    """Return the SHA-256 of a value that JSON can represent, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def file_state(path: Path) -> list[int]:
    """Return a file's size, times and inode. Writing or replacing the file changes one of them."""
    status = path.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]


def checksum(path: PathLike, again: bool = False) -> str:
    """Return the SHA-256 of a file's content.

    The checksum of a file over 10 MB is cached until the file is written or replaced. Pass
    `again=True` to read the file even if its checksum is cached.
    """
    path = Path(path)
    state = file_state(path)
    is_large, cache_file = state[0] > 10**7, STATE / "checksums" / digest(str(path.absolute()))
    if is_large and not again:
        with suppress(OSError, ValueError):
            cached_state, cached_checksum = read_json(cache_file)
            if cached_state == state:
                return str(cached_checksum)
    with path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    if is_large:
        with suppress(OSError):  # Failing to write the cache only makes the next call slower.
            write_json(cache_file, [state, sha256])
    return sha256


def checksums(paths: Iterable[PathLike]) -> dict[str, str]:
    """Return each file's checksum by path. A folder stands for its files, except hidden ones."""
    files = []
    for path in map(Path, paths):
        files += sorted(path.rglob("[!.]*")) if path.is_dir() else [path]
    return {str(file): checksum(file) for file in files if not file.is_dir()}


def changed(known: Mapping[str, str], again: bool = False) -> list[str]:
    """Return the files in `known` that are missing or no longer have the checksum given there."""
    return [p for p, value in known.items() if not Path(p).is_file() or checksum(p, again) != value]


def files_digest(paths: Iterable[Path]) -> str:
    """Return one digest of the files' names and contents, which ignores the folders they are in."""
    return digest({path.name: checksum(path) for path in paths})
