"""A task on a dataset with one split, scored example by example."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from placeprobe.arrays import Mask
from placeprobe.places.dataset import Dataset
from placeprobe.places.sphere import EARTH_RADIUS_KM, points_of
from placeprobe.probing.fit import Outcome, fit_block
from placeprobe.probing.probes.constant import TrainingMean
from placeprobe.probing.probes.probe import Block
from placeprobe.probing.protocols import Design
from placeprobe.probing.splits import FEWEST
from placeprobe.probing.tasks.column import Number
from placeprobe.probing.tasks.pairs import PairTask
from placeprobe.probing.tasks.task import PlaceTask, Task
from placeprobe.reporting.charts import Point
from placeprobe.scoring.bootstrap import Bootstrap, Estimate


@dataclass(frozen=True)
class Setting:
    """Its methods take examples as `read_examples` gives them."""

    name: str  # the dataset's
    dataset: Dataset
    design: Design
    draws: int = 1000
    _constants: dict[tuple[object, ...], Outcome] = field(default_factory=dict)

    @property
    def task(self) -> Task:
        return self.design.task

    @property
    def key(self) -> dict[str, str]:
        """Its columns in a table of scores."""
        return {"dataset": self.name, "task": self.design.name, "split": self.design.split.name}

    @property
    def title(self) -> str:
        return f"{self.task.title}: {self.name}, {self.design.split.title}"

    @property
    def title_with_unit(self) -> str:
        return f"{self.title} ({self.task.unit})"

    @cached_property
    def digits(self) -> int | None:
        if isinstance(self.task, Number):  # Its squared errors may all be tiny.
            variance = np.nanvar(self.task.targets(self.places))
            return 3 - int(np.log10(variance)) if 0 < variance < 0.1 else None
        return self.fineness if self.task.locates else self.task.digits

    @cached_property
    def fineness(self) -> int:
        """The decimals that km need in so small a region."""
        reach = EARTH_RADIUS_KM * np.linalg.norm(points_of(self.places).std(axis=0))
        return int(reach < 100) + int(reach < 10)

    @property
    def places(self) -> pd.DataFrame:
        return self.dataset.places

    @property
    def bootstrap(self) -> Bootstrap:
        return Bootstrap(self.places, self.draws, self.design.split.held_out)

    def rows(self, table: pd.DataFrame) -> pd.DataFrame:
        """This setting's part of a table of scores."""
        return table[table[list(self.key)].eq(pd.Series(self.key)).all(axis=1)]

    def point(self, label: str, score: Estimate, among: int = 0) -> Point:
        return Point(label, score.text(self.digits, among), score.value, score.low, score.high)

    def best_of(self, scores: Mapping[str, Estimate]) -> str | None:
        """By their values alone."""
        values = {name: each.value for name, each in scores.items() if np.isfinite(each.value)}
        choose = max if self.task.higher_is_better else min
        return choose(values, key=values.__getitem__, default=None)

    def score(self, examples: pd.DataFrame) -> Estimate:
        if not self.task.is_relative or examples.empty:
            return self.bootstrap.mean(examples["real"])
        paired = self._with_constant(examples[["real"]])
        found = self.bootstrap.estimate(paired, lambda m: 1 - (1 - m["real"]) * _rescaling(m))
        return replace(found, high=min(found.high, 1))

    def explained(self, examples: pd.DataFrame) -> Estimate:
        """R², where the scores are squared errors."""
        assert isinstance(self.task, PlaceTask)
        truth = self.task.checked_targets(self.places)[examples.index.get_level_values("place")]
        if examples.empty or not np.ptp(truth, axis=0).any():
            return Estimate()
        paired = examples[["real"]].assign(spread=((truth - truth.mean(axis=0)) ** 2).sum(axis=1))
        found = self.bootstrap.estimate(paired, lambda means: 1 - means["real"] / means["spread"])
        return replace(found, high=min(found.high, 1))

    def gain(self, examples: pd.DataFrame, covered: Mask | None = None) -> Estimate:
        """Over the control, whose own errors belong to other places' targets. So each error is
        paired with the constant guess's at the same place, and the control only sets the scale.

        The two differ by the chance of the shuffles, so the interval spans the gain over either.
        """
        if isinstance(self.task, PairTask) or examples.empty:
            return self.difference(examples, examples.assign(real=examples["control"]))
        paired = self._with_constant(examples[["real"]], covered)
        constant, control = paired["constant"].mean(), examples["control"].mean()
        if self.task.higher_is_better:
            found = self.difference(paired, paired.assign(real=paired["constant"]))
            scores = constant + np.array([found.value, found.low, found.high])
        else:
            found = self.bootstrap.estimate(paired, lambda m: 1 - m["real"] / m["constant"])
            scores = constant * (1 - np.array([found.value, found.low, found.high]))
        value, low, high = self.task.gain(scores, control)
        return replace(found, value=value, low=min(low, found.low), high=max(high, found.high))

    def difference(self, first: pd.DataFrame, second: pd.DataFrame) -> Estimate:
        """The first's score minus the second's, over the examples that both have."""
        if first.empty or second.empty:
            return Estimate()
        gaps = (first["real"] - second["real"]).dropna().to_frame("real")
        if gaps.index.droplevel("seed").nunique() < FEWEST:
            return Estimate()
        if not self.task.is_relative:
            return self.bootstrap.estimate(gaps, lambda means: means["real"])
        paired = self._with_constant(gaps)
        return self.bootstrap.estimate(paired, lambda means: means["real"] * _rescaling(means))

    def placed(self, examples: pd.DataFrame) -> pd.DataFrame:
        """The places' positions with their prediction and error (`real`) under the lowest seed."""
        seeds = examples.index.get_level_values("seed")
        first = examples[seeds == seeds.min()].droplevel("seed")
        guesses = first.reindex(columns=["predicted_latitude", "predicted_longitude", "real"])
        return self.places[["latitude", "longitude"]].join(guesses, how="inner")

    def constant(self, covered: Mask, seed: int, permutations: Sequence[int] = (0,)) -> Outcome:
        """What the training places' mean scores, if only those places count."""
        key = (covered.tobytes(), seed, *permutations)
        if key not in self._constants:
            vectors, block = np.where(covered[:, None], 1.0, np.nan), Block(seed, permutations)
            task, split = self.task, self.design.split
            outcome = fit_block(vectors, self.dataset, task, split, TrainingMean(), block)
            self._constants[key] = outcome
        return self._constants[key]

    def _with_constant(self, examples: pd.DataFrame, covered: Mask | None = None) -> pd.DataFrame:
        """Unless `covered` says otherwise, the places that count are those of the examples."""
        values = {}
        for seed, own in examples.groupby("seed"):
            tested = self.places.index.isin(own.index.get_level_values("place"))
            if self.design.split.fixed:  # Its training places are never tested.
                tested |= self.design.split.sides(self.places, seed)[0][0]
            counted = tested if covered is None else covered
            values[seed] = self.constant(counted, seed).predictions.set_index("place")["value"]
        return examples.assign(constant=pd.concat(values, names=["seed"]))


def _rescaling(means: pd.DataFrame) -> pd.Series:
    """A relative score is measured against the constant's error in the data, not in a resample."""
    return (1 - means["constant"][0]) / (1 - means["constant"])


def first_for_each_dataset(settings: Iterable[Setting]) -> list[Setting]:
    found: dict[str, Setting] = {}
    for setting in settings:
        found.setdefault(setting.name, setting)
    return list(found.values())
