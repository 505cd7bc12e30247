"""How much of a PER is luck: the PER of a constant guess, and the R² of each probe."""

from functools import cache, partial

import numpy as np
import pandas as pd

from placeprobe.probing.fit import Outcome
from placeprobe.probing.metrics import r2
from placeprobe.reporting.document import Block, Table, titled
from placeprobe.scoring.fits import as_examples, scored_on
from placeprobe.scoring.formats import spread
from placeprobe.scoring.study import Trial
from placeprobe.studies.paper.grid import Paper


class ConstantGuess:
    """A baseline that predicts the training mean, with a trial's places, split and shuffles."""

    def __init__(self, paper: Paper) -> None:
        self.permutations = range(paper.controls + 1)
        self.scored_on = cache(partial(scored_on, paper))  # Each call reads a model's vectors.
        self.conditions = {
            (t.dataset, t.design.name): paper.condition(t.dataset, t.design) for t in paper.trials
        }

    def outcome(self, trial: Trial) -> Outcome:
        condition = self.conditions[trial.dataset, trial.design.name]
        covered = self.scored_on(trial.model, trial.dataset)
        return condition.constant(covered, trial.seed, self.permutations)

    def gain(self, trial: Trial) -> float:
        """Return the constant's gain over its own controls, or NaN if there are none."""
        task, scores = trial.design.task, self.outcome(trial).scores
        real, *controls = scores.loc[scores["metric"] == task.metric, "value"]
        return float(task.gain(real, np.mean(controls))) if controls else np.nan

    def values(self, trials: list[Trial]) -> pd.Series:
        """Return the constant's score on each example that the trials were tested on."""
        return as_examples(self.outcome(t).predictions.assign(seed=t.seed) for t in trials)["value"]


def luck(paper: Paper, constant: ConstantGuess) -> list[Block]:
    regressions = [t for t in paper.trials if not t.design.task.classifies]
    regressions = [trial for trial in regressions if not trial.why_unmeasured()]
    regressions.sort(key=lambda trial: paper.tasks.index(trial.design.name))
    found = []
    for trial in regressions:
        task = trial.design.task
        row = (trial.design.name, task.title, trial.where)
        if paper.controls and trial.context == "mean":
            measure = f"{task.gain_heading} of a constant guess"
            found.append(((*row, measure), trial.model, trial.seed, constant.gain(trial)))
        measure = f"R², {paper.probe_titles[trial.probe]}"
        found.append(((*row, measure), trial.model, trial.seed, mean_r2(trial)))
    table = pd.DataFrame(found, columns=["row", "model", "seed", "value"]).drop_duplicates()
    rows = [
        [*row[1:], *(spread([*own["value"][own["model"] == m]], 3) for m in paper.labels)]
        for row, own in table.groupby("row", sort=False)
    ]
    caption = (
        "A control's targets are shuffled across the split, so its test places can be harder or "
        "easier than those of the real task. The first row of each group shows how much PER this "
        "luck alone gives: it is the PER of always answering the training mean, with the same "
        "split and shuffles. R² is the share of the test places' variance that a probe explains. "
        "For GPS, it is the mean of the R² of latitude and of longitude. At 0 or below, the probe "
        "is no better than the test places' own mean."
    )
    header = ["Task", "Dataset", "Measure", *paper.labels.values()]
    return titled("Luck or knowledge?", Table("luck", caption, header, rows, labels=3))


def mean_r2(trial: Trial) -> float:
    """Return R², averaged over the task's targets."""
    real = pd.read_parquet(trial.fits[0].path(".parquet"), filters=[("permutation", "==", 0)])
    truth, guess = trial.design.task.truth_and_guess(real)
    return float(np.mean([r2(truth[:, [i]], guess[:, [i]]) for i in range(truth.shape[1])]))
