"""The library for notebooks: the workflow's own code, without its files."""

import warnings
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import PositiveFloat

from placeprobe.arrays import Floats
from placeprobe.config import load_config
from placeprobe.config.catalogs import PROBES
from placeprobe.config.load import explained
from placeprobe.config.schema import PAPER_CONTEXTS, PAPER_LAYERS
from placeprobe.errors import ConfigError, TableError, suggest
from placeprobe.files import PathLike
from placeprobe.places.dataset import Dataset
from placeprobe.places.table import check_places, clean_name
from placeprobe.probing.fit import fit_block
from placeprobe.probing.probes.probe import Block
from placeprobe.probing.protocols import PAPER_CLASSIFIER, paper_tasks
from placeprobe.probing.splits import Split
from placeprobe.probing.tasks.borders import OrderedPairs
from placeprobe.settings import (
    Context,
    Controls,
    Device,
    Folds,
    Pooling,
    Section,
    Seed,
    Some,
    one_of,
)
from placeprobe.vectors.model import Reading


class _Embedding(Section):
    contexts: Some[Context]
    layers: Some[int]
    pooling: Pooling
    device: Device


class _Probing(Section):
    task: Annotated[str, one_of(paper_tasks())]
    probe: Annotated[str, one_of(PROBES)]
    controls: Controls
    seed: Seed
    folds: Folds | None
    population_unit: PositiveFloat


def embed(
    model: PathLike,
    names: Iterable[str],
    contexts: Sequence[str] = PAPER_CONTEXTS,
    layers: Sequence[int] = PAPER_LAYERS,
    pooling: str = "mean",
    device: str = "auto",
    **entry: Any,
) -> Floats:
    """One float32 vector for each name [names, width], averaged over contexts and layers.

    Args:
        model: a name from the bundled catalogue, a Hugging Face id, or a path.
        names: a name that a static model lacks gets a row of NaN, with a warning.
        contexts: sentences that hold `{name}`.
        layers: the hidden states to average; 0 is the embedding layer.
        pooling: over the name's tokens: "mean", "first" or "last".
        device: "auto" takes a GPU if there is one; or "cpu", or "cuda".
        entry: any keys of a `model_catalog` entry, such as `revision` or `lowercase`.
    """
    with explained():
        asked = _Embedding(contexts=contexts, layers=layers, pooling=pooling, device=device)  # type: ignore[arg-type]
    name = str(model)
    overrides = {"models": [name], "model_catalog": {name: entry} if entry else {}}
    resolved = load_config(overrides=overrides, local=False).model(name)
    reading = Reading(asked.contexts, asked.layers, asked.pooling)
    vectors = resolved.embed(_clean_names(names), reading, asked.device)
    if missing := int(np.isnan(vectors).any(axis=1).sum()):
        message = f"{resolved.label} lacks {missing} of {len(vectors)} names. Their rows are NaN."
        warnings.warn(message, stacklevel=2)
    return vectors


def probe(
    vectors: ArrayLike,
    places: pd.DataFrame,
    task: str = "gps",
    probe: str = "lasso",
    controls: int = 10,
    seed: int = 0,
    folds: int | None = None,
    population_unit: float = 1,
    borders: PathLike | None = None,
    **entry: Any,
) -> pd.DataFrame:
    """Score vectors by the paper's protocol: `permutation, metric, value, n` for each fit.

    Permutation 0 is the real task, and the others are its controls.

    Args:
        vectors: [places, width]. Rows of NaN are left out.
        places: as `read_places` gives them.
        task: "gps", "population" or "borders".
        probe: "lasso", "mlp" or "ridge". Borders always uses the MLP.
        controls: how many fits to permuted targets.
        seed: draws the split, the controls and the initial weights.
        folds: cross-validate; None is one 80/20 split.
        population_unit: people per unit of the population's error.
        borders: a table of neighbours, if the places are not the countries.
        entry: any keys of the probe's `probe_catalog` entry, such as `max_epochs`.
    """
    with explained():
        asked = _Probing(
            task=task,
            probe=probe,
            controls=controls,
            seed=seed,
            folds=folds,
            population_unit=population_unit,
        )
        problem = paper_tasks(asked.population_unit)[task]
        if isinstance(problem, OrderedPairs):
            problem = OrderedPairs(uses_folds=True)
        fitter = PROBES[PAPER_CLASSIFIER if problem.classifies else probe](**entry)
    for name in fitter.named_tasks():
        if name not in paper_tasks():
            raise ConfigError(
                f"{probe}: the task {name!r} is unknown. {suggest(name, paper_tasks())}"
            )
    dataset = Dataset.of(check_places(places), borders)
    if why := problem.lacks(dataset):
        raise TableError(f"The {task} task cannot run on this table: {why}.")
    block = Block(asked.seed, range(asked.controls + 1), problem.classifies)
    matrix, split = _check_vectors(vectors, len(places)), Split(folds=asked.folds)
    return fit_block(matrix, dataset, problem, split, fitter.for_task(task), block).scores


def _clean_names(names: Iterable[str]) -> list[str]:
    if isinstance(names, str | pd.DataFrame):
        raise ConfigError('names: give a list of names, such as ["Rome"] or places["name"].')
    cleaned = []
    for position, name in enumerate(names):
        try:
            if not isinstance(name, str):
                raise ValueError("is not text. Fill it in or remove it")
            cleaned.append(clean_name(name))
        except ValueError as error:
            raise ConfigError(f"names[{position}]: {str(name)[:40]!r} {error}.") from None
    if not cleaned:
        raise ConfigError("names: the list is empty. Give at least one name.")
    return cleaned


def _check_vectors(vectors: ArrayLike, count: int) -> Floats:
    try:
        matrix = np.asarray(vectors, np.float32)
    except (TypeError, ValueError) as error:
        raise ConfigError(f"vectors: {error}. Give an array of numbers.") from None
    if matrix.ndim != 2 or len(matrix) != count or not matrix.size:
        raise ConfigError(
            f"vectors: the shape is {matrix.shape}. Give a row for each of {count} places."
        )
    broken = ~np.isfinite(matrix).all(axis=1) & ~np.isnan(matrix).all(axis=1)
    if broken.any():
        raise ConfigError(
            f"vectors: row {broken.argmax()} is partly NaN or infinite. "
            "Mend it, or make all of it NaN to leave that place out."
        )
    return matrix
