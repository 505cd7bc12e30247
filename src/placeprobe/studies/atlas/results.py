"""The atlas study's pieces, divided into mentioned and unmentioned places."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from placeprobe.reporting.uncertainty import Bootstrap
from placeprobe.studies.atlas.grid import Atlas, Moment
from placeprobe.studies.common.scores import SCORE_COLUMNS, labels_of, read_examples
from placeprobe.studies.common.setting import Setting, with_continents

GROUPS = ("mentioned", "unmentioned")


@dataclass(frozen=True)
class Curve:
    """One model in one setting. The setting's examples are keyed by corpus, step and group."""

    model: str
    steps: list[int]
    groups: list[str]
    setting: Setting[tuple[str, int, str]]


class AtlasResults:
    def __init__(self, study: Atlas) -> None:
        self.study, self.corpus = study, study.corpus.record()
        self.labels = {run.model.name: run.model.label for run in study.runs}
        self.datasets = {each.name: with_continents(each.piece.table()) for each in study.datasets}
        self.mentioned = {
            name: places["name"].isin(self.corpus["mentioned"]).to_numpy()
            for name, places in self.datasets.items()
        }

    def scores(self) -> pd.DataFrame:
        tables = []
        for moment in self.study.moments:
            trial = moment.trial
            predictions = pd.concat(pd.read_parquet(fit.path(".parquet")) for fit in trial.fits)
            groups = self._groups(trial.dataset, predictions)
            values = predictions.assign(group=groups).groupby(["permutation", "group"])["value"]
            table = values.agg(value="mean", n="count").reset_index().assign(**labels_of(trial))
            when = {"corpus": moment.corpus, "step": moment.step}
            tables.append(table.assign(**when, metric=trial.design.task.metric, layer="mean"))
        return pd.concat(tables)[[*SCORE_COLUMNS, "split", "layer", "corpus", "step", "group"]]

    def curves(self) -> list[Curve]:
        grouped: dict[tuple[str, ...], list[Moment]] = defaultdict(list)
        for moment in self.study.moments:
            trial, design = moment.trial, moment.trial.design
            grouped[trial.model, trial.dataset, design.name, design.split.name].append(moment)
        return [self._curve(moments) for moments in grouped.values()]

    def _curve(self, moments: list[Moment]) -> Curve:
        first, examples = moments[0].trial, {}
        for corpus, step in dict.fromkeys((each.corpus, each.step) for each in moments):
            whole = read_examples(c.trial for c in moments if (c.corpus, c.step) == (corpus, step))
            for group, part in whole.groupby(self._groups(first.dataset, whole.reset_index())):
                examples[corpus, step, group] = part
        places = self.datasets[first.dataset]
        bootstrap = Bootstrap(places, first.design.split, self.study.bootstrap)
        steps = sorted({step for _, step, _ in examples})
        groups = sorted({group for _, _, group in examples})
        setting = Setting(first.dataset, first.design, places, bootstrap, examples)
        return Curve(first.model, steps, groups, setting)

    def _groups(self, dataset: str, examples: pd.DataFrame) -> np.ndarray:
        """A pair is mentioned if both its places are."""
        rows = examples[[column for column in ("place", "other") if column in examples]]
        return np.where(self.mentioned[dataset][rows.to_numpy()].all(axis=1), *GROUPS)
