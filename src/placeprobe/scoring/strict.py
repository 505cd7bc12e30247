"""summary.csv and differences.csv: the scores with intervals, from which all verdicts are drawn."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from placeprobe.arrays import Mask
from placeprobe.scoring.bootstrap import Estimate, significant
from placeprobe.scoring.condition import Setting
from placeprobe.scoring.references import references

KEYS = ["dataset", "task", "split"]
ESTIMATE = ["value", "low", "high"]
ROLES = ["model", "baseline", "reference"]


@dataclass(frozen=True)
class Entry:
    """One model's fits in one setting."""

    model: str
    is_baseline: bool
    covered: Mask
    examples: pd.DataFrame
    #: Its examples when it is trained and tested on the places of a rival that lacks some.
    rematches: Mapping[str, pd.DataFrame] = field(default_factory=dict)

    def against(self, rival: "Entry") -> pd.DataFrame:
        return self.rematches.get(rival.model, self.examples)


@dataclass(frozen=True)
class Contest:
    setting: Setting
    entries: list[Entry]
    seeds: list[int]
    controls: int


def summary(contests: Iterable[Contest]) -> pd.DataFrame:
    """Each model on the places that it covers. Models come first, then baselines and references."""
    rows = []
    for contest in contests:
        setting, task = contest.setting, contest.setting.task
        for entry in contest.entries:
            role = "baseline" if entry.is_baseline else "model"
            for metric, estimate in _scores(contest, entry).items():
                rows.append(_row(setting, estimate, model=entry.model, metric=metric, role=role))
        by_any = np.any([entry.covered for entry in contest.entries], axis=0)
        for name, values in references(setting, contest.seeds, by_any).items():
            estimate = setting.bootstrap.mean(values)
            rows.append(_row(setting, estimate, model=name, metric=task.metric, role="reference"))
    rows.sort(key=lambda row: ROLES.index(row["role"]))
    return pd.DataFrame(rows, columns=["model", *KEYS, "metric", *ESTIMATE, "n", "role"])


def differences(contests: Iterable[Contest]) -> pd.DataFrame:
    """The first's score minus the second's, both trained and tested on the places of both."""
    rows = []
    for contest in contests:
        setting = contest.setting
        pairs = list(combinations(sorted(contest.entries, key=lambda e: e.is_baseline), 2))
        estimates = [setting.difference(a.against(b), b.against(a)) for a, b in pairs]
        for (a, b), each, verdict in zip(pairs, estimates, significant(estimates), strict=True):
            labels = {"first": a.model, "second": b.model, "metric": setting.task.metric}
            rows.append(_row(setting, each, **labels, significant=verdict))
    columns = ["first", "second", *KEYS, *ESTIMATE, "significant", "metric", "n"]
    return pd.DataFrame(rows, columns=columns)


def _scores(contest: Contest, entry: Entry) -> dict[str, Estimate]:
    setting, task, examples = contest.setting, contest.setting.task, entry.examples
    found = {task.metric: setting.score(examples)}
    if task.is_squared:
        found["r2"] = setting.explained(examples)
    if contest.controls:
        found["control"] = setting.score(examples.assign(real=examples["control"]))
        found[task.gain_metric] = setting.gain(examples, entry.covered)
    return found


def _row(setting: Setting, estimate: Estimate, **labels: Any) -> dict[str, Any]:
    return setting.key | vars(estimate) | labels
