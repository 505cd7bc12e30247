"""What every task defines."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from placeprobe.arrays import Floats, Ints, Mask, shaped
from placeprobe.errors import ConfigError
from placeprobe.places.columns import Column
from placeprobe.places.dataset import Dataset
from placeprobe.probing.splits import Sides, Split
from placeprobe.settings import Part


@dataclass(frozen=True)
class Examples:
    """A task's examples. They depend on the dataset and the seed, and never on a model."""

    rows: Ints  # [n, 1] places, or [n, 2] pairs of places
    targets: Floats  # [n, k], NaN where unknown
    splits: list[Sides]
    strata: Ints | None = None  # [n]: a control permutes within each
    groups: Ints | None = None  # [n]: features and targets are measured from each one's mean
    classes: Ints | None = None  # [n]: in a fit, each weighs the same
    labels: list[str] | None = None  # [k]: each target is 1 for its label, and 0 for the others


class Task(Part):
    """What a probe is asked. The reports know a task only by what it says of itself here."""

    title: ClassVar[str]
    metric: ClassVar[str]  # the main score's name in scores.csv
    unit: ClassVar[str]  # the same in tables and on axes
    columns: ClassVar[tuple[str, ...]]  # the targets' names in predictions.parquet
    question: ClassVar[str] = ""  # what it asks, in plain words
    digits: ClassVar[int | None] = None  # of a score; by default about three figures
    higher_is_better: ClassVar[bool] = False
    classifies: ClassVar[bool] = False  # the targets are 0 or 1, and predictions are chances
    locates: ClassVar[bool] = False  # the predictions are positions and the scores km: a map
    is_relative: ClassVar[bool] = False  # the score is 1 − the error / a constant guess's, as R² is
    only_split: ClassVar[str | None] = None  # where the strict protocol's others make no sense
    is_squared: ClassVar[bool] = False  # the score is a squared error, so R² follows from it
    strict_only: ClassVar[bool] = False
    places_per_example: ClassVar[int] = 1

    @property
    def heading(self) -> str:
        """Of a column of scores."""
        return self.unit[:1].upper() + self.unit[1:]

    @property
    def meaning(self) -> str:
        """What a score is, to end a caption."""
        return f"{self.unit}, where {'higher' if self.higher_is_better else 'lower'} is better."

    @property
    def has_classes(self) -> bool:
        return self.classifies

    @property
    def gain_metric(self) -> str:
        """The name of `gain` in summary.csv."""
        if not self.higher_is_better:
            return "per"
        return "selectivity" if self.has_classes else "gain"

    @property
    def gain_heading(self) -> str:
        return "PER" if self.gain_metric == "per" else self.gain_metric.capitalize()

    def gain(self, real: Any, control: Any) -> Any:
        """How far scores are beyond their controls': selectivity, or probe error reduction."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return real - control if self.higher_is_better else 1 - np.divide(real, control)

    @property
    def reads(self) -> list[Column]:
        """Those of a table's other columns that it needs."""
        return []

    def untitled(self) -> Self:
        """Without the settings that only reports read, so that changing one refits nothing."""
        return self

    def suited_to(self, places: pd.DataFrame) -> Self:
        """With any settings that follow from these places."""
        return self

    def lacks(self, dataset: Dataset) -> str | None:
        """Why the task cannot run on this dataset, if it cannot."""
        return None

    @abstractmethod
    def examples(self, dataset: Dataset, split: Split, seed: int) -> Examples: ...

    def features(self, vectors: Floats, rows: Ints, train: Mask) -> Floats:
        """What the probe sees [n, features]. Only examples in `train` may set any scale."""
        return vectors[rows[:, 0]]

    def readable(self, values: Floats) -> dict[str, Floats]:
        """Targets or predictions [n, k] as the task's `columns`."""
        return dict(zip(self.columns, values.T, strict=True))

    def truth_and_guess(self, predictions: pd.DataFrame) -> tuple[Floats, Floats]:
        """Two arrays [n, k] to compare, from a table of predictions in the task's `columns`."""
        guessed = [f"predicted_{column}" for column in self.columns]
        return predictions[list(self.columns)].to_numpy(), predictions[guessed].to_numpy()

    @abstractmethod
    def values(self, truth: Floats, predicted: Floats) -> Floats:
        """Each example's score [n], from two arrays [n, k]. Their mean is the task's `metric`."""

    def checked_values(self, truth: Floats, predicted: Floats) -> Floats:
        method = f"{type(self).__name__}.values"
        values = shaped(self.values(truth, predicted), (len(truth),), method)
        if not np.isfinite(values).all():
            raise ConfigError(f"{method} gave a score that is not finite. Make it give numbers.")
        return values

    def further_metrics(self, truth: Floats, predicted: Floats, real: bool) -> dict[str, float]:
        """Other scores. Those that are costly, and known for a control, only where `real`."""
        return {}


class PlaceTask(Task):
    """A task with one example for each place."""

    @property
    def width(self) -> int:
        """How many numbers a probe predicts for each."""
        return len(self.columns)

    @abstractmethod
    def targets(self, places: pd.DataFrame) -> Floats:
        """[places, width], with NaN where a place's are not known."""

    def checked_targets(self, places: pd.DataFrame) -> Floats:
        method = f"{type(self).__name__}.targets"
        return shaped(self.targets(places.copy()), (len(places), self.width), method)

    def examples(self, dataset: Dataset, split: Split, seed: int) -> Examples:
        places = dataset.places
        splits = split.sides(places, seed)
        # Held-out places may lie away from the training places. A control must face that too, or a
        # probe that knows nothing would score far below it.
        fold = np.argmax([*(test for _, test in splits), np.ones(len(places))], axis=0)
        strata = fold if split.column else None
        method = f"{type(self).__name__}.targets"
        targets = self.checked_targets(places)
        if self.classifies and not (
            targets.shape[1] == 1 and np.isin(np.nan_to_num(targets), [0, 1]).all()
        ):
            raise ConfigError(
                f"{method} must give one column of 0 and 1, since the task classifies."
            )
        return Examples(np.arange(len(places))[:, None], targets, splits, strata)
