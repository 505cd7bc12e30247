"""Digests of settings, code and files: what decides whether a piece is stale."""

import ast
import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from placeprobe.files import PACKAGE, read_json, write_json

#: Modules that cannot change a number. An edit to one makes nothing stale.
PLUMBING = {f"placeprobe.{name}" for name in ("arrays", "devices", "errors", "files", "registry")}
REMEMBERED = Path(".snakemake/placeprobe/digests")


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


@cache
def code_digest(*entries: str) -> str:
    """Of the given modules ("module" or "module:Class") and all that they import from the package.

    Registries, which live in each package's `__init__`, and imports for type checking are not
    followed: so a new probe leaves the others' pieces fresh.
    """
    digests: dict[str, str] = {}
    waiting = [entry.split(":")[0] for entry in entries]
    while waiting:
        module = waiting.pop()
        path = PACKAGE.joinpath(*module.split(".")[1:]).with_suffix(".py")
        if module not in digests and module not in PLUMBING and path.is_file():
            digests[module], imports = _parse(path)
            waiting += imports
    return digest(digests)


def syntax_digest(path: Path) -> str:
    """Of one Python file without its comments, docstrings and layout."""
    return _parse(path)[0]


@cache
def _parse(path: Path) -> tuple[str, list[str]]:
    tree = ast.parse(path.read_bytes())
    imports: list[str] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [statement for statement in node.body if not _is_inert(statement)]
        elif isinstance(node, ast.ImportFrom) and node.module:
            imports += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
    return digest(_plain(tree)), [name for name in imports if name.startswith("placeprobe.")]


def _plain(node: object) -> object:
    """A tree as lists and text that every version of Python agrees on, unlike `ast.dump`'s."""
    if isinstance(node, ast.AST):
        fields = {name: _plain(v) for name, v in ast.iter_fields(node) if v not in (None, [])}
        return [type(node).__name__, fields]
    return [_plain(item) for item in node] if isinstance(node, list) else ascii(node)


def _is_inert(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(value=ast.Constant()) | ast.If(test=ast.Name(id="TYPE_CHECKING")):
            return True
    return False


def files_digest(paths: Iterable[Path]) -> str:
    """Of the files' names and content."""
    return digest({path.name: _file_digest(path) for path in paths})


def _file_digest(path: Path) -> str:
    """A large file is read again only if it was touched, which no copy can hide from `ctime`."""
    status = path.stat()
    stamp = [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]
    note = REMEMBERED / f"{digest(str(path.resolve()))}.json"
    with suppress(OSError, ValueError):
        known_stamp, known = read_json(note)
        if known_stamp == stamp:
            return str(known)
    with path.open("rb") as file:
        content = hashlib.file_digest(file, "sha256").hexdigest()
    if status.st_size > 10**7:
        with suppress(OSError):  # Only a cache.
            write_json(note, [stamp, content])
    return content
