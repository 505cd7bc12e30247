"""What every task defines."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from placeprobe.arrays import Floats, Ints, Mask
from placeprobe.probing.splits import Split, draw_folds, groups_of

if TYPE_CHECKING:
    from placeprobe.places.dataset import Dataset


@dataclass(frozen=True)
class Examples:
    """A task's examples. They depend on the dataset and the seed, and never on a model."""

    rows: Ints  # [n, 1] places, or [n, 2] pairs of places
    targets: Floats  # [n, k], NaN where unknown
    splits: list[Split]
    strata: Ints | None = None  # [n]: a control permutes within each


@dataclass(frozen=True)
class Task(ABC):
    together: str = "row"
    folds: int | None = None
    population_unit: float = 1.0

    metric = ""
    classifies = False

    def lacks(self, dataset: "Dataset") -> str | None:
        """Why the task cannot run on this dataset, if it cannot."""
        return None

    @abstractmethod
    def examples(self, dataset: "Dataset", seed: int) -> Examples: ...

    def features(self, vectors: Floats, rows: Ints, train: Mask) -> Floats:
        """What the probe sees [n, features]. Only examples in `train` may set any scale."""
        return vectors[rows[:, 0]]

    @abstractmethod
    def columns(self, values: Floats) -> dict[str, Floats]:
        """Targets or predictions [n, k] as columns that people can read."""

    @abstractmethod
    def values(self, truth: Floats, predicted: Floats) -> Floats:
        """Each example's score [n]. Their mean is the task's `metric`."""

    def further_metrics(self, truth: Floats, predicted: Floats, real: bool) -> dict[str, float]:
        """Other scores. Those that are costly, and known for a control, only where `real`."""
        return {}


class PlaceTask(Task):
    """A task with one example for each place."""

    @abstractmethod
    def targets(self, places: pd.DataFrame) -> Floats: ...

    def examples(self, dataset: "Dataset", seed: int) -> Examples:
        places = dataset.places
        splits = draw_folds(groups_of(places, self.together), self.folds, seed)
        # Held-out countries lie away from the training places. A control must face that too, or a
        # probe that knows nothing would score far below it.
        fold = np.argmax([test for _, test in splits], axis=0)
        strata = fold if self.together == "country" else None
        return Examples(np.arange(len(places))[:, None], self.targets(places), splits, strata)
