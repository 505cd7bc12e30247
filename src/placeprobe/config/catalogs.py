"""Turn the entries of `probe_catalog` and `task_catalog` into built-in or user-defined classes."""

import pkgutil
import sys
from pathlib import Path
from typing import Any, TypeVar

from pydantic_core import PydanticSerializationError

from placeprobe.errors import reason, suggest
from placeprobe.probing.fit import RESERVED_COLUMNS
from placeprobe.probing.probes.lasso import Lasso
from placeprobe.probing.probes.mlp import Mlp
from placeprobe.probing.probes.probe import Probe
from placeprobe.probing.probes.ridge import Ridge
from placeprobe.probing.tasks.column import Class, Number
from placeprobe.probing.tasks.task import PlaceTask
from placeprobe.settings import KeyProblem, Part

P = TypeVar("P", bound=Part)

PROBES: dict[str, type[Probe]] = {probe.kind: probe for probe in (Lasso, Mlp, Ridge)}
COLUMN_TASKS: dict[str, type[PlaceTask]] = {task.kind: task for task in (Number, Class)}


def entries_of(catalog: Any) -> dict[Any, dict[str, Any]]:
    """Return the entries of a catalogue that has not been validated yet.

    Anything that is not a mapping is skipped here, and validation refuses it later.
    """
    entries = catalog.items() if isinstance(catalog, dict) else ()
    return {name: entry for name, entry in entries if isinstance(entry, dict)}


def probe_entry(values: Any) -> Any:
    """Validate an entry of `probe_catalog`, and return the probe that it describes."""
    if not isinstance(values, dict):
        return values
    kind = str(values.get("kind"))
    if kind in PROBES:
        return PROBES[kind].model_validate(values)
    if ":" not in kind:
        choices = [*PROBES, "MODULE:CLASS"]
        raise KeyProblem(f"{kind!r} is not a kind of probe. {suggest(kind, choices)}", "kind")
    probe = _own_class(kind, Probe)
    if (probe.predict, probe.fit_fold, probe.fit) == (Probe.predict, Probe.fit_fold, Probe.fit):
        raise KeyProblem(f"{kind} lacks predict. Add that method to the class.", "kind")
    return _with_settings(probe, values)


def task_entry(values: Any) -> Any:
    """Validate an entry of `task_catalog`, and return the task that it describes."""
    if not isinstance(values, dict):
        return values
    kind = str(values.get("kind"))
    if kind in COLUMN_TASKS:
        return COLUMN_TASKS[kind].model_validate(values)
    if ":" not in kind:
        raise KeyProblem("give `number`, `class`, or your own as in `my_module:MyTask`.", "kind")
    task = _own_class(kind, PlaceTask)  # type: ignore[type-abstract]
    missing = [key for key in ("title", "metric", "unit", "columns") if not hasattr(task, key)]
    if missing := missing + sorted(task.__abstractmethods__):
        raise KeyProblem(
            f"{kind} lacks {', '.join(missing)}. Add each to the class, with no type annotation, "
            "because an annotated member becomes a setting.",
            "kind",
        )
    if isinstance(task.columns, str) or set(task.columns) & set(RESERVED_COLUMNS):
        others = ", ".join(RESERVED_COLUMNS)
        raise KeyProblem(f"{kind}: give `columns` as a tuple of names other than {others}.", "kind")
    return _with_settings(task, values)


def _with_settings(kind: type[P], entry: dict[str, Any]) -> P:
    """Create an instance of a user's class, and check that its settings can be saved as JSON."""
    part = kind.model_validate({key: value for key, value in entry.items() if key != "kind"})
    try:
        part.model_dump_json()
    except PydanticSerializationError:
        raise KeyProblem(
            f"a field of {kind.__name__} holds a value that cannot be written in a config. Keep "
            "text, numbers, lists and mappings as fields, and build anything else in a method."
        ) from None
    return part


def _own_class(kind: str, base: type[P]) -> type[P]:
    """Import the class that "module:Class" names, from the environment or the working directory."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        found = pkgutil.resolve_name(kind)
    except Exception as error:  # Importing runs the user's code.
        raise KeyProblem(
            f"{kind} cannot be imported: {type(error).__name__}: {reason(error)}. Write "
            f"MODULE:CLASS, for a class in an installed module or in MODULE.py under {Path.cwd()}.",
            "kind",
        ) from None
    if not (isinstance(found, type) and issubclass(found, base)):
        raise KeyProblem(f"{kind} must be a subclass of placeprobe.{base.__name__}.", "kind")
    return found
