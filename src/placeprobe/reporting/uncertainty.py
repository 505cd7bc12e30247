"""95% intervals by bootstrap. Every model meets the same resamples, so differences are paired."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from placeprobe.arrays import Floats
from placeprobe.probing.chance import stream
from placeprobe.probing.splits import Split, groups_of
from placeprobe.reporting.formats import NOTHING, digits_for, number


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float

    @classmethod
    def of(cls, values: Floats) -> Self:
        """From the value itself, followed by its value in each resample."""
        drawn = values[1:][np.isfinite(values[1:])]
        low, high = np.percentile(drawn, [2.5, 97.5]) if len(drawn) else (np.nan, np.nan)
        return cls(float(values[0]), float(low), float(high))

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0

    def text(self, digits: int | None = None) -> str:
        if not np.isfinite(self.value):
            return NOTHING
        digits = digits_for(self.value) if digits is None else digits
        value, low, high = (number(x, digits) for x in (self.value, self.low, self.high))
        return f"{value} ({low} to {high})"


class Bootstrap:
    """Resamples what a split keeps together: names, or whole countries."""

    def __init__(self, places: pd.DataFrame, split: Split, draws: int) -> None:
        self.groups = groups_of(places, split.together)
        count, random = self.groups.max() + 1, stream("bootstrap")
        # How often each group is drawn [1 + draws, groups]. The first row is the data as it is.
        self.weights = np.ones((1 + draws, count), np.uint8)
        for row in self.weights[1:]:
            row[:] = np.bincount(random.integers(count, size=count), minlength=count)

    def mean(self, values: pd.Series) -> Estimate:
        return Estimate.of(self.means(values))

    def difference(self, first: pd.DataFrame, second: pd.DataFrame) -> Estimate:
        """The first's score minus the second's, over the examples that both have."""
        return self.mean((first["real"] - second["real"]).dropna())

    def means(self, values: pd.Series) -> Floats:
        """The mean, then that of each resample. A pair counts by the product of its two draws."""
        ends = [self.groups[values.index.get_level_values(key)] for key in values.index.names[1:]]
        totals = values.groupby(ends).agg(["sum", "count"])
        groups = [totals.index.get_level_values(level) for level in range(len(ends))]
        sums = np.concatenate(
            [
                np.prod([rows[:, g] for g in groups], axis=0, dtype=float) @ totals.to_numpy(float)
                for rows in np.array_split(self.weights, 20)
            ]
        )
        with np.errstate(invalid="ignore"):
            return sums[:, 0] / sums[:, 1]
