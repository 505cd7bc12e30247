"""The strict protocol's summary.csv and differences.csv, for the workflow and for `evaluate`."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

from placeprobe.arrays import Mask
from placeprobe.scoring.bootstrap import estimates_table
from placeprobe.scoring.condition import Condition
from placeprobe.scoring.references import references
from placeprobe.scoring.table import stacked

KEYS = ["dataset", "task", "split"]
ESTIMATE = ["value", "low", "high"]
ROLES = ["model", "baseline", "reference"]


@dataclass(frozen=True)
class ScoredCondition:
    """Every model's examples in one condition."""

    condition: Condition
    examples: dict[str, pd.DataFrame]
    covered: dict[str, Mask]  # the places that each model has a vector for
    refits: dict[tuple[str, str], pd.Series]  # a model's scores when refitted on a rival's places
    baselines: list[str]
    seeds: list[int]
    controls: int

    def summary(self) -> pd.DataFrame:
        condition, task, found = self.condition, self.condition.task, {}
        for model, examples in self.examples.items():
            role = "baseline" if model in self.baselines else "model"
            found[model, role, task.metric] = condition.score(examples)
            if task.is_squared:
                found[model, role, "r2"] = condition.explained(examples)
            if self.controls:
                found[model, role, "control"] = condition.metric.score(examples["control"])
                found[model, role, task.gain_metric] = condition.gain(examples, self.covered[model])
        covered_by_any = np.any(list(self.covered.values()), axis=0)
        for name, values in references(condition, self.seeds, covered_by_any).items():
            found[name, "reference", task.metric] = condition.metric.bootstrap.mean(values)
        return estimates_table(found, ["model", "role", "metric"]).assign(**condition.key)

    def differences(self) -> pd.DataFrame:
        scores = replace(self.condition.table(self.examples), refits=self.refits)
        baselines_last = sorted(self.examples, key=lambda model: model in self.baselines)
        table = scores.differences(combinations(baselines_last, 2)).table
        return table.assign(**self.condition.key, metric=self.condition.task.metric)


def summary(conditions: Iterable[ScoredCondition]) -> pd.DataFrame:
    """Score each model on the places that it covers. The baselines and references come last."""
    columns = ["model", *KEYS, "metric", *ESTIMATE, "n", "role"]
    table = stacked((each.summary() for each in conditions), columns)
    return table.sort_values(
        "role", key=lambda role: role.map(ROLES.index), kind="stable", ignore_index=True
    )


def differences(conditions: Iterable[ScoredCondition]) -> pd.DataFrame:
    """Compare each pair of models, with both trained and tested on the places that both cover."""
    columns = ["first", "second", *KEYS, *ESTIMATE, "significant", "metric", "n"]
    return stacked((each.differences() for each in conditions), columns)
