"""The base class of probes, and the types of their inputs and outputs.

In shapes, n is the number of training examples, m of test examples, and k of target columns.
"""

import warnings
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt

from placeprobe.arrays import Floats, Ints, Mask, shaped
from placeprobe.cost import Cost
from placeprobe.settings import Part


@dataclass(frozen=True)
class Fold:
    """The data of one cross-validation fold, with training targets for each permutation.

    It does not hold the test targets, so a probe cannot see them.
    """

    number: int
    train: Floats  # [n, features]
    targets: Floats  # [permutations, n, k]
    test: Floats  # [m, features]
    # Only the strict protocol's built-in regressions use the remaining fields.
    weights: Floats | None = None  # [n] example weights, with a mean of 1
    groups: Ints | None = None  # [n + m]; the targets are centred on their group's training mean
    one_hot: bool = False  # True if the targets encode classes, and the highest prediction wins

    def centred(self) -> tuple[Floats, Floats]:
        """Return the training and test features, centred on their groups' training means.

        Without groups, the features are returned unchanged.
        """
        if self.groups is None:
            return self.train, self.test
        rows, x = len(self.train), np.concatenate([self.train, self.test])
        for group in np.unique(self.groups[:rows]):
            members = self.groups == group
            x[members] -= self.train[members[:rows]].mean(axis=0, dtype=float)
        return x[:rows], x[rows:]


@dataclass(frozen=True)
class Block:
    """The settings of one job's fits. Permutation 0 is the real task, and others are controls."""

    seed: int
    permutations: Sequence[int]
    classifies: bool = False
    device: str = "cpu"


@dataclass(frozen=True)
class Size:
    """The dimensions of one job's fits, from which its memory and time are estimated."""

    rows: int  # the number of training examples
    width: int  # the number of features
    fits: int  # the number of permutations
    outputs: int  # the number of target columns
    folds: int

    @property
    def cells(self) -> int:
        return self.rows * self.width


@dataclass(frozen=True)
class Fitted:
    """A probe's predictions for one fold's test set, and how long each fit took to converge.

    The defaults describe a probe that is solved directly, without iterating.
    """

    predictions: Floats  # [permutations, m, k]; probabilities if the task classifies
    iterations: Ints | int = 1  # [permutations]
    at_limit: Mask | bool = False  # [permutations]; True if the fit ran out of iterations


class Probe(Part):
    """The base class of probes. A subclass defines `predict`.

    A subclass that can share work between a fold's permutations defines `fit_fold` instead, and one
    that can share work between folds defines `fit`.
    """

    title: ClassVar[str] = ""  # its name in tables
    meaning: ClassVar[str] = ""  # a short description, for readers who do not know the title
    slow: ClassVar[bool] = False  # True if a cluster should allow minutes for each fit
    uses_gpu: ClassVar[bool] = False
    #: The GPU is not used for fewer places than this, as starting it takes longer than the fit.
    fewest_for_gpu: ClassVar[int] = 0

    permutations_per_job: PositiveInt = Field(default=10, exclude=True)

    def titled(self, name: str) -> str:
        """Return the title in tables of the catalogue entry `name`. A custom name is kept."""
        return self.title if self.title and name == self.kind else name

    def for_task(self, name: str) -> Self:
        """Return the probe with only the settings that apply to the task `name`."""
        return self

    def named_tasks(self) -> list[str]:
        """List the tasks for which this probe has task-specific settings."""
        return []

    def check_memory(self, rows: int, width: int, fits: int) -> None:
        """Raise `TooLarge` if a block of fits with these dimensions would not fit in memory."""

    def cost_of(self, size: Size) -> Cost:
        """Estimate a job's memory and time, not counting the memory of the fold's own data.

        The default is a cautious guess for a probe that is not built in: a few float64 copies of
        the features, and a generous running time.
        """
        seconds = size.fits * (20 + size.rows / 100) if self.slow else size.rows / 100
        return Cost(500e6 + 32 * size.cells, seconds)

    def represent(self, vectors: Floats, names: pd.Series, training: Ints) -> Any:
        """Return the probe's input for each place in one fold, which is normally its vector.

        `training` holds the row numbers of that fold's training places.
        """
        return vectors

    def predict(self, train: Floats, targets: Floats, test: Floats) -> Floats:
        """Fit [n, features] to `targets` [n, k], and predict [m, k] for `test` [m, features]."""
        raise NotImplementedError

    def fit_fold(self, fold: Fold, block: Block) -> Fitted:
        """Fit every permutation on one fold, and predict its test rows."""
        shape, method = (len(fold.test), fold.targets.shape[2]), f"{type(self).__name__}.predict"
        # Pass copies, so that a `predict` that works in place cannot affect the next fit.
        given = (self.predict(fold.train.copy(), y.copy(), fold.test.copy()) for y in fold.targets)
        return Fitted(np.stack([shaped(guess, shape, method) for guess in given]))

    def fit(self, folds: Iterable[Fold], block: Block) -> list[Fitted]:
        """Fit every permutation on every fold, and predict that fold's test rows."""
        return [self.fit_fold(fold, block) for fold in folds]


def quiet_sklearn() -> AbstractContextManager[Any]:
    """Silence scikit-learn's ConvergenceWarning, as `Fitted.at_limit` reports the same thing."""
    from sklearn.exceptions import ConvergenceWarning

    return warnings.catch_warnings(action="ignore", category=ConvergenceWarning)
