"""Scores, paired differences and ranks, computed from .bench results alone."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import pandas as pd

from placeprobe.places.dataset import Dataset
from placeprobe.scoring.bootstrap import Estimate
from placeprobe.scoring.table import ScoreTable, stacked
from placeprobe.scoring.verdicts import PairedDifferences
from placeprobe.studies.bench import suite
from placeprobe.studies.bench.result import Result


@dataclass(frozen=True)
class TaskRanking:
    """The results that have one task, scored and compared on it."""

    task: suite.SuiteTask
    table: ScoreTable

    @classmethod
    def of(cls, task: suite.SuiteTask, results: Sequence[Result], dataset: Dataset) -> Self:
        index = task.index(dataset)
        values = {
            result.name: pd.Series(result.scores[task.name], index, dtype=float).dropna()
            for result in sorted(results, key=lambda result: result.is_baseline)
            if task.name in result.scores
        }
        return cls(task, ScoreTable.of(values, task.metric(dataset)))

    @property
    def key(self) -> dict[str, str]:
        return {"task": self.task.name, "metric": self.task.measured.metric}

    @cached_property
    def scores(self) -> dict[str, Estimate]:
        return {model: score for (model,), score in self.table.scores().items()}

    @cached_property
    def paired(self) -> PairedDifferences:
        return self.table.differences()


class Leaderboard:
    def __init__(self, results: Sequence[Result], datasets: Mapping[str, Dataset]) -> None:
        self.tasks = {t.name: TaskRanking.of(t, results, datasets[t.dataset]) for t in suite.TASKS}
        self.headline = self.tasks[suite.HEADLINE.name]
        self.given = list(results)
        #: The same results, with the best first.
        self.results = sorted(results, key=lambda result: self.headline.scores[result.name].value)

    def scores(self) -> pd.DataFrame:
        rows = [
            {
                "model": result.name,
                "parameters": result.parameters,
                **ranking.key,
                **{key: getattr(score, key) for key in ("value", "low", "high", "n")},
                "rank": ranking.paired.rank(result.name).best,
                "worst_rank": ranking.paired.rank(result.name).worst,
                "label": result.label,
                "revision": result.revision,
            }
            for result in self.results
            for ranking in self.tasks.values()
            if (score := ranking.scores.get(result.name))
        ]
        return pd.DataFrame(rows).astype({"parameters": "Int64"})

    def differences(self) -> pd.DataFrame:
        tables = (ranking.paired.table.assign(**ranking.key) for ranking in self.tasks.values())
        estimate = ["value", "low", "high", "significant", "metric", "n"]
        return stacked(tables, ["first", "second", "task", *estimate])


def with_unique_names(results: Sequence[Result]) -> list[Result]:
    """Give each result a unique name and label. The first result with a name keeps that name."""
    names: Counter[str] = Counter()
    labels, found = Counter(result.label for result in results), []
    for result in results:
        names[result.name] += 1
        name = result.name + (f" ({names[result.name]})" if names[result.name] > 1 else "")
        label = result.label
        if labels[label] > 1:
            label = name if label == result.name else f"{label} ({name})"
        found.append(result.model_copy(update={"name": name, "label": label}))
    return found
