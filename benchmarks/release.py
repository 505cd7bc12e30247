"""Commit 8591569, to measure beside today's code."""

import os
import subprocess
import sys
import tempfile
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from unittest.mock import patch

COMMIT = "8591569"
REPOSITORY = Path(__file__).parents[1]
_FOLDER = tempfile.TemporaryDirectory()


@cache
def folder() -> Path:
    archive = subprocess.check_output(["git", "archive", COMMIT], cwd=REPOSITORY)
    subprocess.run(["tar", "-x", "-C", _FOLDER.name], input=archive, check=True)
    return Path(_FOLDER.name)


def environment() -> dict[str, str]:
    """In which `python -m placeprobe` is that commit's."""
    return os.environ | {"PYTHONPATH": str(folder() / "src")}


def module(name: str) -> ModuleType:
    """That commit's, in this process."""

    def take() -> dict[str, ModuleType]:
        return {key: sys.modules.pop(key) for key in list(sys.modules) if "placeprobe" in key}

    todays = take()
    with patch.object(sys, "path", [str(folder() / "src"), *sys.path]):
        found = import_module(name)
    take()
    sys.modules.update(todays)
    return found
