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
from placeprobe.config.catalogs import REGRESSORS, Model
from placeprobe.config.fields import Context, Controls, Folds, Pooling, Section, Seed, Some, one_of
from placeprobe.config.load import explained
from placeprobe.config.schema import PAPER_CONTEXTS, PAPER_LAYERS
from placeprobe.errors import ConfigError, TableError
from placeprobe.files import PathLike
from placeprobe.places.dataset import Dataset
from placeprobe.places.table import check_places, clean_name
from placeprobe.probing import PROTOCOLS
from placeprobe.probing.fit import fit_block
from placeprobe.probing.probes.probe import Block
from placeprobe.registry import build
from placeprobe.vectors import SOURCES
from placeprobe.vectors.average import distinct, for_places, resolve_layers
from placeprobe.vectors.fetch import fetch
from placeprobe.vectors.progress import with_progress


class _Embedding(Section):
    contexts: Some[Context]
    layers: Some[int]
    pooling: Pooling
    device: Annotated[str, one_of(["auto", "cpu", "cuda"])]


class _Probing(Section):
    task: Annotated[str, one_of(PROTOCOLS["paper"].tasks)]
    probe: Annotated[str, one_of(REGRESSORS)]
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
    return embed_with(resolved, names, **asked.model_dump())


def embed_with(
    model: Model,
    names: Iterable[str],
    contexts: list[str],
    layers: list[int],
    pooling: str,
    device: str,
) -> Floats:
    cleaned = _clean_names(names)
    unique = distinct(cleaned)
    recipe = {"class": SOURCES[model.kind], **model.options}
    if not model.contextual:
        contexts, layers = ["{name}"], [0]
    if model.has_files:
        found = fetch(**model.fetch_arguments())
        recipe["path"] = found["path"]
        if found["layers"]:
            resolve_layers(layers, found["layers"], model.label)
    source, total = build(recipe), None
    with source.opened(device):
        for encoding in [source.encode(unique, context, pooling) for context in contexts]:
            for rows, block in with_progress(encoding.batches, len(unique), model.label):
                if total is None:
                    total = np.zeros((len(unique), block.shape[2]))
                total[rows] += block[resolve_layers(layers, len(block), model.label)].mean(0, float)
    assert total is not None
    vectors = for_places((total / len(contexts)).astype(np.float32), cleaned)
    if missing := int(np.isnan(vectors).any(axis=1).sum()):
        message = f"{model.label} lacks {missing} of {len(vectors)} names. Their rows are NaN."
        warnings.warn(message, stacklevel=3)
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
        borders: a table of neighbours, if the places are not one row per country.
        entry: any keys of the probe's `probe_catalog` entry, such as `max_epochs`.
    """
    protocol = PROTOCOLS["paper"]
    with explained():
        asked = _Probing(
            task=task,
            probe=probe,
            controls=controls,
            seed=seed,
            folds=folds,
            population_unit=population_unit,
        )
        problem = build(
            {
                "class": protocol.tasks[task],
                **asked.model_dump(include={"folds", "population_unit"}),
            }
        )
        settings = REGRESSORS[protocol.classifier if problem.classifies else probe](**entry)
    dataset = Dataset.of(check_places(places), borders)
    if why := problem.lacks(dataset):
        raise TableError(f"The {task} task cannot run on this table: {why}.")
    block = Block(asked.seed, range(asked.controls + 1), problem.classifies)
    matrix = _check_vectors(vectors, len(places))
    return fit_block(matrix, dataset, problem, build(settings.recipe(task)), block).scores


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
