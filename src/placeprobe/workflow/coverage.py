"""Looking into small files of vectors before any job."""

import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from placeprobe.errors import ModelError
from placeprobe.probing.splits import FEWEST
from placeprobe.vectors.average import distinct
from placeprobe.vectors.model import Model
from placeprobe.vectors.source import Lookup
from placeprobe.workflow.stages import Stages

#: In bytes. Reading a larger file is a job's work.
SMALL = 20_000_000


def is_small_file(model: Model) -> bool:
    """Of vectors, and one that the run cannot do without."""
    path = Path(model.identifier)
    is_small = path.is_file() and path.stat().st_size < SMALL
    is_needed = bool(model.origin) and not model.optional
    return is_small and is_needed and isinstance(model.source, Lookup)


def shortfall(model: Model, names: Iterable[str]) -> str | None:
    """How many of the names such a file has, if they are too few."""
    assert isinstance(model.source, Lookup)
    wanted = distinct(names)
    count = np.isfinite(model.source.vectors(model.identifier, wanted)).all(axis=1).sum()
    return f"{count} of the {len(wanted):,} names" if count < FEWEST else None


def require_coverage(stages: Stages, model: Model, datasets: list[str]) -> None:
    """Refuse a model that has next to none of the names, and warn of each such dataset."""
    if not is_small_file(model):
        return
    if all(stages.vectors(model.name, dataset).is_whole() for dataset in datasets):
        return
    thin = [
        f"{few} in {dataset}"
        for dataset in datasets
        if (few := shortfall(model, stages.dataset(dataset).places["name"]))
    ]
    problem = f"models: {model.name} has vectors for {' and '.join(thin)}. That is too few places"
    if len(thin) == len(datasets):
        raise ModelError(f"{problem}. Spell the names as the file does, or remove the model.")
    if thin:
        warnings.warn(f"{problem} for most tasks there.", stacklevel=2)
