"""Fitting a probe to a task and its controls. Every protocol, task and probe goes through here."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from placeprobe.arrays import Floats
from placeprobe.errors import ModelError
from placeprobe.places.dataset import Dataset
from placeprobe.probing.chance import control_order
from placeprobe.probing.probes.probe import Block, Fold, Probe
from placeprobe.probing.scaling import balancing, group_means
from placeprobe.probing.splits import Split
from placeprobe.probing.tasks.task import Task

#: The columns of predictions that are no task's own.
RESERVED_COLUMNS = (
    *("model", "dataset", "task", "probe", "context", "split", "seed", "permutation", "layer"),
    *("fold", "place", "other", "name", "other_name", "value", "region"),
    *("real", "control", "constant", "subset"),
)


class TooFewPlaces(ModelError):
    """The places that have a vector cannot be split."""


@dataclass(frozen=True)
class Outcome:
    scores: pd.DataFrame  # permutation, metric, value, n
    fits: pd.DataFrame  # permutation, fold, iterations, at_limit
    predictions: pd.DataFrame  # permutation, fold, place, (other,) truth, prediction, value

    @classmethod
    def empty(cls) -> Self:
        def table(**types: type) -> pd.DataFrame:
            return pd.DataFrame(columns=["permutation", *types]).astype(
                {"permutation": int} | types
            )

        return cls(
            table(metric=str, value=float, n=int),
            table(fold=int, iterations=int, at_limit=bool),
            table(fold=int, place=int, value=float),
        )


def blocks(controls: int, size: int) -> list[list[int]]:
    """The permutations of each job. The real task joins the first, unless each fit is a job."""
    if size == 1:
        return [[permutation] for permutation in range(controls + 1)]
    ends = range(1 + size, controls + 1, size)
    return [list(range(a, b)) for a, b in zip([0, *ends], [*ends, controls + 1], strict=True)]


def fit_block(
    vectors: Floats, dataset: Dataset, task: Task, split: Split, probe: Probe, block: Block
) -> Outcome:
    """Score `vectors` [places, width]. Examples that lack a vector or a target are left out."""
    examples = task.examples(dataset, split, block.seed)
    covered = np.all(np.isfinite(vectors), axis=1)
    usable = np.all(covered[examples.rows], axis=1) & np.isfinite(examples.targets).all(axis=1)
    usable &= np.any([train | test for train, test in examples.splits], axis=0)
    groups = None if examples.groups is None else examples.groups[usable]
    splits = {}
    for number, (train, test) in enumerate(examples.splits):
        train, test = train[usable], test[usable]
        if groups is not None:  # A group with no training place has no mean.
            test &= np.isin(groups, groups[train])
        if test.any():
            splits[number] = train, test
    if not splits or any(train.sum() < 2 for train, _ in splits.values()):
        if groups is not None:  # A model may cover many places, and no two of one group.
            return Outcome.empty()
        raise TooFewPlaces(
            f"Too few places for the split: {usable.sum()} of {len(usable)} examples have both a "
            "vector and a target. Add places that the model covers, or leave this task out."
        )
    probe.require_room(usable.sum(), vectors.shape[1], len(block.permutations))
    rows, real = examples.rows[usable], examples.targets[usable]
    orders = [control_order(usable, block.seed, p, examples.strata) for p in block.permutations]
    targets = real[np.stack(orders)]

    origins = np.zeros_like(targets)  # What each tested example's target is measured from.

    def folds() -> Iterator[Fold]:
        for number, (train, test) in splits.items():
            stand_ins = probe.represent(vectors, dataset.places["name"], np.unique(rows[train]))
            features = task.features(stand_ins, rows, train)
            fold = Fold(number, features[train], targets[:, train], features[test])
            del features
            fold = replace(fold, one_hot=examples.labels is not None)
            if examples.classes is not None:
                fold = replace(fold, weights=balancing(examples.classes[usable][train]))
            if groups is not None:
                means = np.stack([group_means(y, groups, train) for y in targets])
                origins[:, test], centred = means[:, test], fold.targets - means[:, train]
                fold = replace(fold, targets=centred, groups=np.append(groups[train], groups[test]))
            yield fold

    predicted, fold_of, fits = np.zeros_like(targets), np.full(len(rows), -1), []
    for (number, (_, test)), fitted in zip(splits.items(), probe.fit(folds(), block), strict=True):
        predicted[:, test], fold_of[test] = fitted.predictions, number
        limits = {"iterations": fitted.iterations, "at_limit": fitted.at_limit}
        fits.append(pd.DataFrame({"permutation": block.permutations, "fold": number, **limits}))
    if not np.isfinite(predicted).all():
        raise ModelError("The probe diverged. Lower its learning rate, or scale the vectors down.")

    def readable(values: Floats) -> dict[str, Floats]:
        columns, labels = task.readable(values), examples.labels
        return (
            {name: np.take(labels, c.astype(int)) for name, c in columns.items()}
            if labels
            else columns
        )

    tested = fold_of >= 0
    where = dict(zip(("place", "other"), rows[tested].T, strict=False), fold=fold_of[tested])
    scores, predictions = [], []
    for position, p in enumerate(block.permutations):
        truth, origin = targets[position, tested], origins[position, tested]
        values = task.checked_values(truth - origin, predicted[position, tested])
        guess = origin + predicted[position, tested]
        metrics = {task.metric: values.mean(), **task.further_metrics(truth, guess, real=p == 0)}
        scores += [(p, metric, float(value), len(values)) for metric, value in metrics.items()]
        guesses = {f"predicted_{name}": column for name, column in readable(guess).items()}
        columns = {**where, **readable(truth), **guesses, "value": values}
        predictions.append(pd.DataFrame({"permutation": p, **columns}))
    return Outcome(
        pd.DataFrame(scores, columns=["permutation", "metric", "value", "n"]),
        pd.concat(fits, ignore_index=True),
        pd.concat(predictions, ignore_index=True),
    )
