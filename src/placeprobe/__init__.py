"""Measure what a language model knows about geography."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from placeprobe.errors import ConfigError, ModelError, PlaceprobeError, TableError

if TYPE_CHECKING:
    from placeprobe.files import SNAKEFILE
    from placeprobe.notebook.calls import ask, embed, probe
    from placeprobe.notebook.evaluation import evaluate
    from placeprobe.notebook.places import read_places
    from placeprobe.notebook.result import Result, load_results
    from placeprobe.probing.probes.probe import Probe
    from placeprobe.probing.tasks.task import PlaceTask

__version__ = "0.3.0"
__all__ = [
    "SNAKEFILE",
    "ConfigError",
    "ModelError",
    "PlaceTask",
    "PlaceprobeError",
    "Probe",
    "Result",
    "TableError",
    "ask",
    "embed",
    "evaluate",
    "load_results",
    "probe",
    "read_places",
]

_LAZY = {
    "SNAKEFILE": "files",
    "PlaceTask": "probing.tasks.task",
    "Probe": "probing.probes.probe",
    "Result": "notebook.result",
    "ask": "notebook.calls",
    "embed": "notebook.calls",
    "evaluate": "notebook.evaluation",
    "load_results": "notebook.result",
    "probe": "notebook.calls",
    "read_places": "notebook.places",
}


def __getattr__(name: str) -> Any:
    """Import a public name when it is first used.

    Every job imports this package, and most jobs need only a small part of it.
    """
    if name not in _LAZY:
        raise AttributeError(f"module 'placeprobe' has no attribute {name!r}")
    return getattr(import_module(f"placeprobe.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
