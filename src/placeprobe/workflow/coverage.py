"""Check, before any job runs, that a small file of vectors has enough of the places' names."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from placeprobe.errors import ModelError, warn
from placeprobe.probing.splits import MIN_PLACES
from placeprobe.vectors.average import distinct
from placeprobe.vectors.model import Model
from placeprobe.vectors.source import Lookup
from placeprobe.workflow.stages import Stages

#: A file of this size or more is left for a job to read.
MAX_BYTES = 20_000_000


def is_small_file(model: Model) -> bool:
    """Tell whether the model is a small file of vectors, and is not optional."""
    path = Path(model.identifier)
    is_small = path.is_file() and path.stat().st_size < MAX_BYTES
    is_needed = bool(model.origin) and not model.optional
    return is_small and is_needed and isinstance(model.source, Lookup)


def shortfall(model: Model, names: Iterable[str]) -> str | None:
    """Say how many of the names a file of vectors has, or return None if it has enough."""
    assert isinstance(model.source, Lookup)
    wanted = distinct(names)
    count = np.isfinite(model.source.vectors(model.identifier, wanted)).all(axis=1).sum()
    return f"{count} of the {len(wanted):,} names" if count < MIN_PLACES else None


def require_coverage(stages: Stages, model: Model, datasets: list[str]) -> None:
    """Refuse a model that has too few names in every dataset, and warn if only in some."""
    if not is_small_file(model):
        return
    if all(stages.vectors(model.name, dataset).is_whole() for dataset in datasets):
        return
    counts = {name: shortfall(model, stages.dataset(name).places["name"]) for name in datasets}
    thin = [f"{counts[name]} in {name}" for name in datasets if counts[name]]
    problem = f"models: {model.name} has vectors for {' and '.join(thin)}. That is too few places"
    if len(thin) == len(datasets):
        raise ModelError(f"{problem}. Spell the names as the file does, or remove the model.")
    if thin:
        warn(f"{problem} for most tasks there.")
