"""Scores, paired differences and ranks, from results alone."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from placeprobe.places.dataset import Dataset
from placeprobe.scoring.bootstrap import Estimate
from placeprobe.scoring.strict import Contest, Entry, differences
from placeprobe.studies.bench import suite
from placeprobe.studies.bench.result import Result


@dataclass(frozen=True)
class Rank:
    """The places that a row may hold, given the differences that are significant."""

    best: int
    worst: int

    def __str__(self) -> str:
        return str(self.best) if self.best == self.worst else f"{self.best}–{self.worst}"


class Ranking:
    def __init__(self, results: Sequence[Result], datasets: Mapping[str, Dataset]) -> None:
        self.events = {
            event.name: Standings(event, results, datasets[event.dataset]) for event in suite.EVENTS
        }
        self.headline = self.events[suite.HEADLINE.name]
        self.given = list(results)
        #: The best first.
        self.results = sorted(results, key=lambda result: self.headline.scores[result.name].value)

    def scores(self) -> pd.DataFrame:
        rows = [
            {
                "model": result.name,
                "parameters": result.parameters,
                "task": name,
                "metric": standings.event.task.metric,
                **{key: getattr(score, key) for key in ("value", "low", "high", "n")},
                "rank": standings.rank(result.name).best,
                "worst_rank": standings.rank(result.name).worst,
                "label": result.label,
                "revision": result.revision,
            }
            for result in self.results
            for name, standings in self.events.items()
            if (score := standings.scores.get(result.name))
        ]
        return pd.DataFrame(rows).astype({"parameters": "Int64"})

    def differences(self) -> pd.DataFrame:
        tables = [each.differences for each in self.events.values()]
        return pd.concat(tables).drop(columns=["dataset", "split"])


class Standings:
    """On one task, among the results that have it."""

    def __init__(self, event: suite.Event, results: Sequence[Result], dataset: Dataset) -> None:
        self.event, self.setting, self.entries = event, event.setting(dataset), []
        index, covered = event.index(dataset), np.ones(len(dataset.places), bool)
        for result in results:
            if event.name in result.scores:
                examples = pd.DataFrame({"real": result.scores[event.name]}, index, dtype=float)
                self.entries.append(
                    Entry(result.name, result.is_baseline, covered, examples.dropna())
                )

    @cached_property
    def scores(self) -> dict[str, Estimate]:
        return {entry.model: self.setting.score(entry.examples) for entry in self.entries}

    @cached_property
    def differences(self) -> pd.DataFrame:
        return differences([Contest(self.setting, self.entries, [suite.SEED], controls=0)])

    @cached_property
    def wins(self) -> set[tuple[str, str]]:
        """Each significant difference, as the better and the worse."""
        sign = 1 if self.event.task.higher_is_better else -1
        return {
            (pair.first, pair.second) if sign * pair.value > 0 else (pair.second, pair.first)
            for pair in self.differences.itertuples()
            if pair.significant
        }

    def rank(self, name: str) -> Rank:
        above = sum(worse == name for _, worse in self.wins)
        below = sum(better == name for better, _ in self.wins)
        return Rank(1 + above, len(self.entries) - below)


def told_apart(results: Sequence[Result]) -> list[Result]:
    """Each with a name and a label of its own. The first to have a name keeps it."""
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
