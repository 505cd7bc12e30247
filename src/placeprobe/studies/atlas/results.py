"""The atlas study's scores, divided into mentioned and unmentioned places."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from placeprobe.scoring.bootstrap import Estimate
from placeprobe.scoring.condition import Condition
from placeprobe.scoring.fits import SCORE_COLUMNS, labels_of, read_examples
from placeprobe.scoring.table import ScoreTable, stacked
from placeprobe.studies.atlas.grid import CORPORA, Atlas, CheckpointTrial
from placeprobe.studies.atlas.steps.recipes import GROUPS


@dataclass(frozen=True)
class TrainingCurve:
    """One model in one condition, over the course of training."""

    model: str
    condition: Condition
    examples: dict[tuple[str, int, str], pd.DataFrame]  # by corpus, step and group

    @property
    def steps(self) -> list[int]:
        return sorted({step for _, step, _ in self.examples})

    @property
    def groups(self) -> list[str]:
        return sorted({group for _, _, group in self.examples})

    @cached_property
    def scores(self) -> dict[tuple[str, int, str], Estimate]:
        return {key: self.condition.score(examples) for key, examples in self.examples.items()}

    def all_places(self, corpus: str, step: int) -> pd.DataFrame:
        """Return the examples of both groups together."""
        return pd.concat(self.examples[corpus, step, group] for group in self.groups)

    def before_and_after(self, group: str) -> ScoreTable:
        """Return the group's scores "before" training, and after it on each corpus."""
        after = {corpus: self.examples[corpus, self.steps[-1], group] for corpus in CORPORA}
        return self.condition.table({"before": self.examples["real", 0, group], **after})


def scores_table(study: Atlas, trials: list[CheckpointTrial]) -> pd.DataFrame:
    tables = []
    for trial in trials:
        when = {"corpus": trial.run.piece.variant, "step": trial.step}
        predictions = pd.concat(pd.read_parquet(fit.path(".parquet")) for fit in trial.fits)
        predictions["group"] = _groups(study, trial, predictions)
        values = predictions.groupby(["permutation", "group"])["value"]
        table = values.agg(value="mean", n="count").reset_index().assign(**labels_of(trial))
        tables.append(table.assign(**when, metric=trial.design.task.metric, layer="mean"))
    return stacked(tables, [*SCORE_COLUMNS, "split", "layer", "corpus", "step", "group"])


def training_curves(study: Atlas, trials: list[CheckpointTrial]) -> list[TrainingCurve]:
    """Return a curve for each model and condition that was measured at every checkpoint."""
    grouped = defaultdict(list)
    for trial in trials:
        key = (trial.model, trial.dataset, trial.design.name, trial.design.split.name)
        grouped[key].append(trial)
    whole = (own for own in grouped.values() if not any(e.why_unmeasured() for e in own))
    return [_curve(study, own) for own in whole]


def _curve(study: Atlas, trials: list[CheckpointTrial]) -> TrainingCurve:
    """Join the seeds into one curve. A place's group depends on the seed, as the atlas does."""
    parts, first = defaultdict(list), trials[0]
    for each in trials:
        whole = read_examples([each])
        for group, part in whole.groupby(_groups(study, each, whole.reset_index())):
            parts[each.run.piece.variant, each.step, group].append(part)
    examples = {key: pd.concat(own) for key, own in parts.items()}
    return TrainingCurve(first.model, study.condition(first.dataset, first.design), examples)


def _groups(study: Atlas, trial: CheckpointTrial, examples: pd.DataFrame) -> np.ndarray:
    """Return each example's group. A pair counts as mentioned if both of its places are."""
    mentioned = trial.run.piece.corpus.mentions(study.stored[trial.dataset].places)
    rows = examples[[column for column in ("place", "other") if column in examples]]
    return np.where(mentioned[rows.to_numpy(int)].all(axis=1), *GROUPS)
