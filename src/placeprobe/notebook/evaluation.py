"""`evaluate`: the strict protocol for one model, in memory."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from placeprobe.arrays import Floats
from placeprobe.config import Config, load_config
from placeprobe.config.schema import PAPER_CONTEXTS, PAPER_LAYERS
from placeprobe.config.strict import StrictSettings
from placeprobe.errors import ConfigError
from placeprobe.files import PathLike
from placeprobe.notebook.arguments import as_model, as_probe, check_vectors, is_in_memory, is_named
from placeprobe.notebook.result import Result
from placeprobe.places.dataset import Dataset
from placeprobe.places.regions import regions_of
from placeprobe.places.table import check_places
from placeprobe.probing.fit import blocks, fit_block
from placeprobe.probing.probes.probe import Block, Probe
from placeprobe.probing.probes.spelling import Spelling
from placeprobe.probing.protocols import Design
from placeprobe.scoring.condition import Setting
from placeprobe.scoring.fits import as_examples, named_predictions
from placeprobe.scoring.strict import Contest, Entry, differences, summary
from placeprobe.vectors.baselines import Constant
from placeprobe.vectors.model import Model
from placeprobe.workflow.stages import require_columns, why_not


def evaluate(
    model: Any,
    places: pd.DataFrame | PathLike,
    tokenizer: Any = None,
    tasks: Sequence[str] = ("gps",),
    controls: int = 10,
    seeds: Sequence[int] = (0,),
    *,
    task_catalog: Mapping[str, Any] | None = None,
    probe: Any = None,
    contexts: Sequence[str] = PAPER_CONTEXTS,
    layers: Sequence[int] = PAPER_LAYERS,
    pooling: str = "mean",
    device: str = "auto",
    borders: PathLike | None = None,
    label: str | None = None,
    **keys: Any,
) -> Result:
    """Score a model and the baselines by the strict protocol, as the workflow does.

    Args:
        model: a name, a path, a model in memory, or vectors [places, width].
        places: a DataFrame, a table's path, or a name such as "countries".
        tokenizer: that of a model in memory, which is left exactly as it was.
        tasks: strict tasks, or names from `task_catalog`.
        task_catalog: as in `{"zone": {"column": "timezone", "kind": "class"}}`.
        probe: a scikit-learn estimator, in place of the protocol's own probes.
        borders: a table of neighbours, if the places are not the countries.
        label: the model's name in the result.
        keys: any under the config's `strict`, such as `splits` or `baselines`, and any of a
            `model_catalog` entry. The other arguments are as in the config.
    """
    strict = {key: keys.pop(key) for key in list(keys) if key in StrictSettings.model_fields}
    for key in sorted({"breakdowns", "layer_sweep", "paper_tables"} & set(strict)):
        raise ConfigError(f"{key}: only the workflow's report shows it. Remove it.")
    asked = {"tasks": tasks, "task_catalog": task_catalog or {}, "controls": controls}
    asked |= {"seeds": seeds, "contexts": contexts, "layers": layers, "pooling": pooling}
    config = load_config(local=False, arguments=asked | {"device": device, "strict": strict})
    name, dataset = _dataset(config, places, borders)
    designs = _designs(config, name, dataset)
    own_probe = None if probe is None else as_probe(probe, config.strict_tasks, strict=True)
    baselines = [config.model(each) for each in config.strict.baselines]

    def compared(each: Model, title: str) -> _ComparedVectors:
        if not each.has_vectors:
            return _ComparedVectors(title, np.ones((len(dataset.places), 1)), True, Spelling())
        vectors = each.embed(list(dataset.places["name"]), config.reading(), device)
        is_constant = isinstance(each.source, Constant)
        return _ComparedVectors(
            title, vectors, each.is_baseline, None if is_constant else own_probe
        )

    if is_named(model) or is_in_memory(model):
        chosen = as_model(model, tokenizer, keys)
        first = compared(chosen, label or chosen.name)
    elif unused := [*keys, *([] if tokenizer is None else ["tokenizer"])]:
        raise ConfigError(f"{unused[0]}: it is unknown, or does not apply to vectors. Remove it.")
    else:
        vectors = check_vectors(model, len(dataset.places))
        first = _ComparedVectors(label or "vectors", vectors, False, own_probe)
    if first.name in config.strict.baselines and not first.is_baseline:
        raise ConfigError(f"label: a baseline is called {first.name!r}. Choose another.")
    models = [first, *(compared(b, b.name) for b in baselines if b.name != first.name)]

    settings = [Setting(name, dataset, design, config.strict.bootstrap) for design in designs]
    contests = [_contest(config, setting, models) for setting in settings]
    regions = regions_of(dataset.places, filter(None, (d.split.held_out for d in designs)))
    predictions = [_predictions(c.setting, e, regions) for c in contests for e in c.entries]
    table = pd.concat(predictions, ignore_index=True)
    return Result(summary(contests), differences(contests), table)


@dataclass(frozen=True)
class _ComparedVectors:
    name: str
    vectors: Floats
    is_baseline: bool
    probe: Probe | None  # in place of the protocol's


def _dataset(config: Config, places: Any, borders: PathLike | None) -> tuple[str, Dataset]:
    if is_named(places):
        entry = config.dataset(str(places))
        entry = entry.model_copy(update={"borders": str(borders)}) if borders else entry
        return str(places), entry.read(config.columns)
    sheet = check_places(places, [column.name for column in config.columns])
    table = sheet.table(config.columns)
    sheet.warn_of_slips(table)
    return "places", Dataset(table, Dataset.of(table, borders).borders, sheet.available)


def _designs(config: Config, name: str, dataset: Dataset) -> list[Design]:
    """A split that the places do not allow is left out. A task with no split left is an error."""
    if "similarity" in config.tasks:
        raise ConfigError("tasks: similarity is no task of the strict protocol. Remove it.")
    require_columns(config, [dataset])
    tasks = {task: config.strict_tasks[task] for task in config.known_tasks if task in config.tasks}
    candidates = config.strict.designs(tasks, dataset.places)
    reasons = [(design, why_not(design, name, dataset)) for design in candidates]
    designs = [design for design, why in reasons if not why]
    for design, why in reasons:
        if why and design.name not in (each.name for each in designs):
            raise ConfigError(
                f"{why.task} cannot run on {name}: {why.reason}. Change the places, or `tasks`."
            )
        if why:
            warnings.warn(f"{why.task} is left out, as {why.reason}.", stacklevel=3)
    return designs


def _contest(config: Config, setting: Setting, models: list[_ComparedVectors]) -> Contest:
    """Only the first compared can lack places, so the others meet it on its own."""
    task, split, first = setting.task, setting.design.split, models[0]
    covered = np.all(np.isfinite(first.vectors), axis=1)

    def examples(compared: _ComparedVectors, vectors: Floats, controls: int) -> pd.DataFrame:
        probe, tables = compared.probe or config.strict.probe(task), []
        for seed in config.seeds:
            for permutations in blocks(controls, probe.permutations_per_job):
                block = Block(seed, permutations, task.classifies)
                outcome = fit_block(vectors, setting.dataset, task, split, probe, block)
                tables.append(outcome.predictions.assign(seed=seed, probe=probe.kind))
        return as_examples(tables)

    entries = []
    for each in models:
        rematches, own = {}, np.all(np.isfinite(each.vectors), axis=1)
        if (own & ~covered).any():
            fewer = np.where(covered[:, None], each.vectors, np.nan)
            rematches[first.name] = examples(each, fewer, 0)
        found = examples(each, each.vectors, config.controls)
        entries.append(Entry(each.name, each.is_baseline, own, found, rematches))
    return Contest(setting, entries, config.seeds, config.controls)


def _predictions(setting: Setting, entry: Entry, regions: pd.Series) -> pd.DataFrame:
    table = entry.examples.drop(columns=["permutation", "control"]).reset_index()
    table = named_predictions(table.rename(columns={"real": "value"}), setting.places, regions)
    labels = {"model": entry.model, **setting.key, "context": "mean"}
    return table.assign(**labels)[[*labels, *table]]
