"""From trials' pieces to tables."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from placeprobe.arrays import Mask
from placeprobe.files import PathLike, atomic
from placeprobe.pieces.fits import Fit
from placeprobe.pieces.vectors import Average
from placeprobe.places.regions import regions_of
from placeprobe.probing.protocols import STRICT_TASKS
from placeprobe.probing.stored import covered_by
from placeprobe.probing.tasks.column import Class
from placeprobe.scoring.study import Comparison, Trial
from placeprobe.vectors.average import distinct

SCORE_COLUMNS = ["model", "dataset", "task", "probe", "context", "seed", "permutation"]
SCORE_COLUMNS += ["metric", "value", "n"]


def labels_of(trial: Trial) -> dict[str, str | int]:
    """The columns that say whose a row is."""
    return {
        "model": trial.model,
        "dataset": trial.dataset,
        "task": trial.design.name,
        "probe": trial.probe,
        "context": trial.context,
        "split": trial.design.split.name,
        "seed": trial.seed,
    }


def gather(trials: Iterable[Trial], part: str = "scores") -> pd.DataFrame:
    """The "scores" or the "fits" of the trials, with the labels of each."""
    tables = [
        pd.DataFrame(fit.record()[part]).assign(**labels_of(trial))
        for trial in trials
        for fit in trial.fits
    ]
    tables = [table for table in tables if len(table)]
    if not tables:
        return pd.DataFrame(columns=[*SCORE_COLUMNS, "split", "layer", "at_limit"])
    return pd.concat(tables, ignore_index=True)


def against_controls(trials: Sequence[Trial]) -> pd.DataFrame:
    """For each trial of one task, its main score: `real`, mean `control`, `gain` and `n`."""
    task, scores = trials[0].design.task, gather(trials)
    main = scores[scores["metric"] == task.metric]
    tested = main[main["permutation"] == 0].set_index("seed")
    real = tested["value"]
    control = main[main["permutation"] > 0].groupby("seed")["value"].mean().reindex(real.index)
    gain = task.gain(real, control)
    return pd.DataFrame({"real": real, "control": control, "gain": gain, "n": tested["n"]})


def read_examples(trials: Iterable[Trial]) -> pd.DataFrame:
    """From trials of one design: each example's `real` and mean `control` score, for each seed.

    The index is `seed, place`, and `other` for pairs.
    """
    fits = (fit for trial in trials for fit in trial.fits)
    return as_examples(pd.read_parquet(fit.path(".parquet")).assign(seed=fit.seed) for fit in fits)


def as_examples(predictions: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """The same from fits' predictions, each with a column for its seed."""
    tables = list(predictions)
    table = pd.concat([each for each in tables if len(each)] or tables)
    keys = [key for key in ("seed", "place", "other") if key in table]
    real = table[table["permutation"] == 0].set_index(keys).rename(columns={"value": "real"})
    return real.assign(control=table[table["permutation"] > 0].groupby(keys)["value"].mean())


def examples_by_layer(fit: Fit) -> dict[str, pd.DataFrame]:
    """The same for each layer of one fit, or for their "mean"."""
    table = pd.read_parquet(fit.path(".parquet")).assign(seed=fit.seed)
    return {layer: as_examples([own]) for layer, own in table.groupby("layer", sort=False)}


def read_refits(trials: Sequence[Trial]) -> dict[str, pd.DataFrame]:
    """The same for each subset of refitted trials. One that had too few places has no rows."""
    if not trials:
        return {}
    examples, labels = read_examples(trials), trials[0].fits[0].record()["subsets"]
    return {label: examples[examples["subset"] == label] for label in labels}


def write_predictions(path: PathLike, comparison: Comparison) -> None:
    """One Parquet file of the real tasks' predictions, written a piece at a time."""
    schema, datasets = _prediction_schema(comparison.trials), comparison.tables()
    regions = {name: regions_in(comparison, name) for name in datasets}
    texts = [field.name for field in schema if field.type == pa.string()]
    with atomic(path) as file, pq.ParquetWriter(file, schema) as writer:
        for trial in comparison.trials:
            real = [("permutation", "==", 0)]
            table = pd.read_parquet(trial.fits[0].path(".parquet"), filters=real)
            table = named_predictions(table, datasets[trial.dataset], regions[trial.dataset])
            table = table.assign(**labels_of(trial))
            table = table.assign(**{column: None for column in schema.names if column not in table})
            table[texts] = table[texts].astype("str")  # One task's class may be another's number.
            writer.write_table(pa.Table.from_pandas(table, schema, preserve_index=False))


def named_predictions(
    table: pd.DataFrame, places: pd.DataFrame, regions: pd.Series
) -> pd.DataFrame:
    names, rows = places["name"].to_numpy(), table["place"]
    table = table.assign(name=names[rows], region=regions.to_numpy()[rows])
    return table.assign(other_name=names[table["other"]]) if "other" in table else table


def regions_in(comparison: Comparison, dataset: str) -> pd.Series:
    """What the maps colour a dataset's places by."""
    splits = (trial.design.split for trial in comparison.trials if trial.dataset == dataset)
    columns = dict.fromkeys(filter(None, (split.held_out for split in splits)))
    return regions_of(comparison.tables()[dataset], columns)


def name_facts(vectors: Average, places: pd.DataFrame) -> pd.DataFrame:
    """For each place, what is known of its name's tokens, and whether it is `covered`."""
    per_name = pd.DataFrame(vectors.record()["per_name"], index=distinct(places["name"]))
    return per_name.loc[places["name"]].reset_index(drop=True)


def scored_on(comparison: Comparison, model: str, dataset: str) -> Mask:
    """The places that count for a model."""
    places = next(each.piece.table() for each in comparison.datasets if each.name == dataset)
    cells = [cell for cell in comparison.vectors if cell.dataset == dataset]
    limiting = [cell.piece for cell in cells if cell.model == model or comparison.common_places]
    return np.all([covered_by(piece.path(), places) for piece in limiting], axis=0)


def _prediction_schema(trials: list[Trial]) -> pa.Schema:
    """The built-in tasks' columns are always there."""
    tasks = [*STRICT_TASKS.values(), *(trial.design.task for trial in trials)]
    truths = list(dict.fromkeys(column for task in tasks for column in task.columns))
    classes = {column for task in tasks if isinstance(task, Class) for column in task.columns}
    types = {column: pa.string() if column in classes else pa.float64() for column in truths}
    return pa.schema(
        dict.fromkeys(["model", "dataset", "task", "probe", "context", "split"], pa.string())
        | dict.fromkeys(["seed", "fold", "place", "other"], pa.int64())
        | dict.fromkeys(["name", "other_name"], pa.string())
        | types
        | {f"predicted_{column}": kind for column, kind in types.items()}
        | {"value": pa.float64(), "region": pa.string()}
    )
