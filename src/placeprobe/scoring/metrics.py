"""How the scores of single examples combine into one score with a confidence interval."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from placeprobe.probing.splits import MIN_PLACES
from placeprobe.scoring.bootstrap import Bootstrap, Estimate, Statistic


@dataclass(frozen=True)
class Metric:
    """The mean of the examples' scores. The subclasses combine them in other ways."""

    bootstrap: Bootstrap
    unit: str = "accuracy"
    higher_is_better: bool = True
    digits: int | None = 2  # the decimals to show, or None for about three significant figures

    def score(self, values: pd.Series) -> Estimate:
        return self.bootstrap.mean(values)

    def difference(self, first: pd.Series, second: pd.Series) -> Estimate:
        """Estimate the first score minus the second, on the examples that both have."""
        if first.empty or second.empty:
            return Estimate()
        gaps = (first - second).dropna()
        examples = gaps.index.droplevel("seed") if "seed" in gaps.index.names else gaps.index
        return self._combine_gaps(gaps) if examples.nunique() >= MIN_PLACES else Estimate()

    def _combine_gaps(self, gaps: pd.Series) -> Estimate:
        return self.bootstrap.estimate(gaps.to_frame("gap"), lambda means: means["gap"])


@dataclass(frozen=True, kw_only=True)
class MacroAccuracy(Metric):
    """An accuracy in which every true answer, such as a country, has the same weight."""

    truth: pd.Series  # the true answer of each place

    def score(self, values: pd.Series) -> Estimate:
        weights = 1 / self.truth.map(self.truth.value_counts())
        both = pd.DataFrame({"right": values * weights, "weight": weights})
        return self.bootstrap.estimate(both, lambda m: m["right"] / m["weight"]).within(0, 1)


@dataclass(frozen=True, kw_only=True)
class RelativeMetric(Metric):
    """A score such as R², which is 1 minus the error over that of a constant guess.

    The examples' scores were scaled by the constant's error in the data. Each resample has another
    such error, so the scores are scaled again for each.
    """

    constant: Callable[[pd.Series], pd.Series]  # gives the constant's scores on the same examples

    def score(self, values: pd.Series) -> Estimate:
        found = self._estimate(values, lambda m: 1 - (1 - m["value"]) * _rescaling(m))
        return found.within(-np.inf, 1)

    def _combine_gaps(self, gaps: pd.Series) -> Estimate:
        return self._estimate(gaps, lambda means: means["value"] * _rescaling(means))

    def _estimate(self, values: pd.Series, statistic: Statistic) -> Estimate:
        if values.empty:
            return Estimate()
        paired = values.to_frame("value").assign(constant=self.constant(values))
        return self.bootstrap.estimate(paired, statistic)


def _rescaling(means: pd.DataFrame) -> pd.Series:
    return (1 - means["constant"][0]) / (1 - means["constant"])
