"""Looking into small files of vectors before any job."""

import warnings
from pathlib import Path

import numpy as np

from placeprobe.errors import ModelError
from placeprobe.probing.splits import FEWEST
from placeprobe.studies.common.stages import Stages
from placeprobe.vectors.average import distinct
from placeprobe.vectors.model import Model
from placeprobe.vectors.source import Lookup

#: In bytes. Reading a larger file is a job's work.
SMALL = 20_000_000


def require_coverage(stages: Stages, model: Model, datasets: list[str]) -> None:
    """Refuse a model that has next to none of the names, and warn of each such dataset."""
    path, source = Path(model.identifier), model.source
    is_small = path.is_file() and path.stat().st_size < SMALL
    if not (is_small and model.origin and isinstance(source, Lookup)) or model.optional:
        return
    if all(stages.vectors(model.name, dataset).is_whole() for dataset in datasets):
        return
    thin = []
    for dataset in datasets:
        names = distinct(stages.dataset(dataset).places["name"])
        if (count := np.isfinite(source.vectors(str(path), names)).all(axis=1).sum()) < FEWEST:
            thin.append(f"{count} of the {len(names):,} names in {dataset}")
    problem = f"models: {model.name} has vectors for {' and '.join(thin)}. That is too few places"
    if len(thin) == len(datasets):
        raise ModelError(f"{problem}. Spell the names as the file does, or remove the model.")
    if thin:
        warnings.warn(f"{problem} for most tasks there.", stacklevel=2)
