"""The atlas study's pieces, divided into mentioned and unmentioned places."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from placeprobe.arrays import Mask
from placeprobe.scoring.condition import Setting
from placeprobe.scoring.fits import SCORE_COLUMNS, labels_of, read_examples
from placeprobe.studies.atlas.grid import Atlas, Moment
from placeprobe.studies.atlas.steps.recipes import GROUPS, Corpus
from placeprobe.vectors.model import told_apart

COLUMNS = [*SCORE_COLUMNS, "split", "layer", "corpus", "step", "group"]


@dataclass(frozen=True)
class Curve:
    """One model in one setting."""

    model: str
    setting: Setting
    examples: dict[tuple[str, int, str], pd.DataFrame]  # by corpus, step and group

    @property
    def steps(self) -> list[int]:
        return sorted({step for _, step, _ in self.examples})

    @property
    def groups(self) -> list[str]:
        return sorted({group for _, _, group in self.examples})


class AtlasResults:
    def __init__(self, study: Atlas) -> None:
        self.study = study
        models = {run.model.name: run.model for run in study.runs}
        self.labels = {model.name: model.label for model in told_apart([*models.values()])}
        self.datasets = {each.name: each.piece.dataset() for each in study.datasets}

    def mentioned(self, corpus: Corpus, dataset: str) -> Mask:
        return self.datasets[dataset].places["name"].isin(corpus.record()["mentioned"]).to_numpy()

    def scores(self, moments: list[Moment]) -> pd.DataFrame:
        tables = []
        for moment in moments:
            trial = moment.trial
            predictions = pd.concat(pd.read_parquet(fit.path(".parquet")) for fit in trial.fits)
            groups = self._groups(moment, predictions)
            values = predictions.assign(group=groups).groupby(["permutation", "group"])["value"]
            table = values.agg(value="mean", n="count").reset_index().assign(**labels_of(trial))
            when = {"corpus": moment.run.piece.variant, "step": moment.step}
            tables.append(table.assign(**when, metric=trial.design.task.metric, layer="mean"))
        return pd.concat(tables)[COLUMNS] if tables else pd.DataFrame(columns=COLUMNS)

    def curves(self, moments: list[Moment]) -> list[Curve]:
        grouped: dict[tuple[str, ...], list[Moment]] = defaultdict(list)
        for moment in moments:
            trial, design = moment.trial, moment.trial.design
            grouped[trial.model, trial.dataset, design.name, design.split.name].append(moment)
        whole = (own for own in grouped.values() if not any(m.trial.why_unmeasured() for m in own))
        return [self._curve(own) for own in whole]

    def _curve(self, moments: list[Moment]) -> Curve:
        """Each seed's atlas names other places, so a place's group goes by the seed."""
        parts = defaultdict(list)
        for moment in moments:
            whole = read_examples([moment.trial])
            for group, part in whole.groupby(self._groups(moment, whole.reset_index())):
                parts[moment.run.piece.variant, moment.step, group].append(part)
        trial = moments[0].trial
        dataset = self.datasets[trial.dataset]
        setting = Setting(trial.dataset, dataset, trial.design, self.study.bootstrap)
        return Curve(trial.model, setting, {key: pd.concat(own) for key, own in parts.items()})

    def _groups(self, moment: Moment, examples: pd.DataFrame) -> np.ndarray:
        """A pair is mentioned if both its places are."""
        mentioned = self.mentioned(moment.run.piece.corpus, moment.trial.dataset)
        rows = examples[[column for column in ("place", "other") if column in examples]]
        return np.where(mentioned[rows.to_numpy(int)].all(axis=1), *GROUPS)
