"""Fitting a probe to a task and its control tasks. All protocols, tasks and probes use this."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from placeprobe.arrays import Floats
from placeprobe.errors import ModelError
from placeprobe.places.dataset import Dataset
from placeprobe.probing.chance import control_order
from placeprobe.probing.probes.probe import Block, Fold, Probe
from placeprobe.probing.scaling import balanced_weights, group_means
from placeprobe.probing.splits import Split
from placeprobe.probing.tasks.task import Task

#: The column names that tables of predictions already use, and that a task's targets cannot have.
RESERVED_COLUMNS = (
    *("model", "dataset", "task", "probe", "context", "split", "seed", "permutation", "layer"),
    *("fold", "place", "other", "name", "other_name", "value", "region"),
    *("real", "control", "constant", "subset"),
)


class TooFewPlaces(ModelError):
    """Too few places have a vector to form a training set and a test set."""


@dataclass(frozen=True)
class Outcome:
    """The results of fitting a probe to a block of permutations, as three tables."""

    scores: pd.DataFrame  # permutation, metric, value, n
    fits: pd.DataFrame  # permutation, fold, iterations, at_limit
    predictions: pd.DataFrame  # permutation, fold, place, (other,) truth, prediction, value

    @classmethod
    def empty(cls) -> Self:
        """Return an outcome whose tables have columns but no rows."""
        scores = {"permutation": int, "metric": str, "value": float, "n": int}
        fits = {"permutation": int, "fold": int, "iterations": int, "at_limit": bool}
        predictions = {"permutation": int, "fold": int, "place": int, "value": float}
        return cls(*(pd.DataFrame(columns=list(t)).astype(t) for t in (scores, fits, predictions)))


def blocks(controls: int, size: int) -> list[list[int]]:
    """Divide the permutations 0 to `controls` into jobs of `size` control tasks each.

    The real task, permutation 0, is added to the first job. If `size` is 1, it gets a job of its
    own.
    """
    first_size = 1 if size == 1 else 1 + size
    ends = range(first_size, controls + 1, size)
    return [list(range(a, b)) for a, b in zip([0, *ends], [*ends, controls + 1], strict=True)]


def fit_block(
    vectors: Floats, dataset: Dataset, task: Task, split: Split, probe: Probe, block: Block
) -> Outcome:
    """Cross-validate a probe on `vectors` [places, width], for each permutation in `block`.

    Examples that lack a vector or a target are left out.
    """
    examples = task.examples(dataset, split, block.seed)
    covered = np.all(np.isfinite(vectors), axis=1)
    usable = np.all(covered[examples.rows], axis=1) & np.isfinite(examples.targets).all(axis=1)
    usable &= np.any([train | test for train, test in examples.splits], axis=0)
    groups = None if examples.groups is None else examples.groups[usable]
    splits = {}
    for number, (train, test) in enumerate(examples.splits):
        train, test = train[usable], test[usable]
        if groups is not None:  # A group can only be centred if it has a training example.
            test &= np.isin(groups, groups[train])
        if test.any():
            splits[number] = train, test
    if not splits or any(train.sum() < 2 for train, _ in splits.values()):
        # A model may cover many places but no two in the same group, which is not an error.
        if groups is not None:
            return Outcome.empty()
        raise TooFewPlaces(
            f"Too few places for the split: {usable.sum()} of {len(usable)} examples have both a "
            "vector and a target. Add places that the model covers, or leave this task out."
        )
    probe.check_memory(usable.sum(), vectors.shape[1], len(block.permutations))
    rows, real = examples.rows[usable], examples.targets[usable]
    orders = [control_order(usable, block.seed, p, examples.strata) for p in block.permutations]
    targets = real[np.stack(orders)]

    # In a task with groups, the probe predicts each target's offset from its group's training mean.
    origins = np.zeros_like(targets)
    labels, classes = examples.labels, examples.classes

    def folds() -> Iterator[Fold]:
        for number, (train, test) in splits.items():
            inputs = probe.represent(vectors, dataset.places["name"], np.unique(rows[train]))
            features = task.features(inputs, rows, train)
            x_train, y_train, x_test = features[train], targets[:, train], features[test]
            del features  # Free the memory before the probe is fitted.
            weights = None if classes is None else balanced_weights(classes[usable][train])
            fold_groups = None
            if groups is not None:
                means = np.stack([group_means(y, groups, train) for y in targets])
                origins[:, test], y_train = means[:, test], y_train - means[:, train]
                fold_groups = np.append(groups[train], groups[test])
            yield Fold(number, x_train, y_train, x_test, weights, fold_groups, labels is not None)

    predicted, fold_of, fits = np.zeros_like(targets), np.full(len(rows), -1), []
    for (number, (_, test)), fitted in zip(splits.items(), probe.fit(folds(), block), strict=True):
        predicted[:, test], fold_of[test] = fitted.predictions, number
        limits = {"iterations": fitted.iterations, "at_limit": fitted.at_limit}
        fits.append(pd.DataFrame({"permutation": block.permutations, "fold": number, **limits}))
    if not np.isfinite(predicted).all():
        raise ModelError("The probe diverged. Lower its learning rate, or scale the vectors down.")

    def readable(values: Floats) -> dict[str, Floats]:
        columns = task.readable(values)
        if labels:
            return {name: np.take(labels, codes.astype(int)) for name, codes in columns.items()}
        return columns

    tested = fold_of >= 0
    keys = dict(zip(("place", "other"), rows[tested].T, strict=False), fold=fold_of[tested])
    scores, predictions = [], []
    for position, p in enumerate(block.permutations):
        truth, origin = targets[position, tested], origins[position, tested]
        values = task.checked_values(truth - origin, predicted[position, tested])
        guess = origin + predicted[position, tested]
        metrics = {task.metric: values.mean(), **task.further_metrics(truth, guess, real=p == 0)}
        scores += [(p, metric, float(value), len(values)) for metric, value in metrics.items()]
        guesses = {f"predicted_{name}": column for name, column in readable(guess).items()}
        columns = {**keys, **readable(truth), **guesses, "value": values}
        predictions.append(pd.DataFrame({"permutation": p, **columns}))
    return Outcome(
        pd.DataFrame(scores, columns=["permutation", "metric", "value", "n"]),
        pd.concat(fits, ignore_index=True),
        pd.concat(predictions, ignore_index=True),
    )
