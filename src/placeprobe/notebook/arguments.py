"""Check the arguments of the library's functions, and convert them to placeprobe's types."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from placeprobe.arrays import Floats
from placeprobe.config import load_config
from placeprobe.config.load import explained
from placeprobe.errors import ConfigError
from placeprobe.places.values import clean_name
from placeprobe.probing.probes.probe import Probe
from placeprobe.probing.tasks.task import Task
from placeprobe.vectors.model import Model
from placeprobe.vectors.transformer import InMemory


def is_named(model: object) -> bool:
    return isinstance(model, str | os.PathLike)


def is_in_memory(model: object) -> bool:
    return hasattr(model, "state_dict")


def as_model(model: Any, tokenizer: Any, entry: dict[str, Any]) -> Model:
    """Build a `Model` from a name, a path or a model in memory, and its catalogue `entry`."""
    if is_named(model):
        if tokenizer is not None:
            raise ConfigError("tokenizer: a named model has its own. Drop it, or load the model.")
        name = str(model)
        overrides = {"models": [name], "model_catalog": {name: entry} if entry else {}}
        return load_config(overrides=overrides, local=False).model(name)
    if not is_in_memory(model):
        raise ConfigError(
            f"model: this is a {type(model).__name__}. Give a name, a path, or a model of "
            "transformers with its `tokenizer`."
        )
    if others := sorted(set(entry) - {"label", "chat_template"}):
        raise ConfigError(f"{others[0]}: it does not apply to a model in memory. Remove it.")
    from placeprobe.models.in_memory import InMemoryCheckpoint

    checkpoint = InMemoryCheckpoint(model, tokenizer)
    with explained():
        source = InMemory(checkpoint=checkpoint, chat_template=entry.get("chat_template", False))
    return Model(checkpoint.path, entry.get("label", checkpoint.path), source)


def as_probe(estimator: Any, tasks: dict[str, Task], strict: bool = False) -> Probe:
    """Wrap a scikit-learn estimator as a probe, and check that it suits each of the tasks."""
    from placeprobe.probing.probes.estimator import Estimator

    probe = Estimator(estimator=estimator, scales_targets=strict)
    for name, task in tasks.items():
        probe.require_suits(name, task)
    return probe


def clean_names(names: Iterable[str], key: str = "names") -> list[str]:
    """Check a list of names and normalise each. `key` is the argument's name, for messages."""
    if isinstance(names, str | pd.DataFrame) or not isinstance(names, Iterable):
        raise ConfigError(
            f"{key}: a list of texts was expected, and {type(names).__name__} was given. Give "
            f'the {key} as a list, such as ["Italy", "Japan"], or as a column of a table.'
        )
    cleaned = []
    for position, name in enumerate(names):
        try:
            if not isinstance(name, str):
                raise ValueError("is not text. Fill it in, convert it with `str`, or remove it")
            cleaned.append(clean_name(name))
        except ValueError as error:
            raise ConfigError(f"{key}[{position}]: {str(name)[:40]!r} {error}.") from None
    if not cleaned:
        raise ConfigError(f"{key}: the list is empty. Give at least one name.")
    return cleaned


def check_vectors(vectors: Any, count: int) -> Floats:
    """Convert vectors to a float32 array [count, width]. Each row must be finite, or all NaN."""
    if hasattr(vectors, "detach"):  # It is a torch tensor.
        vectors = vectors.detach().float().cpu()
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
            "Correct it, or make all of it NaN to leave that place out."
        )
    return matrix
