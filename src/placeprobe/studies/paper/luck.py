"""Beside each regression's PER: what a constant guess gets, and R²."""

from functools import cache, partial

import numpy as np
import pandas as pd

from placeprobe.probing.metrics import r2
from placeprobe.reporting.document import Block, Heading, Table
from placeprobe.scoring.condition import Setting
from placeprobe.scoring.fits import scored_on
from placeprobe.scoring.formats import spread
from placeprobe.scoring.study import Comparison, Trial


class ConstantGuess:
    """Always answering the training mean, on a trial's own places, split and permutations."""

    def __init__(self, comparison: Comparison) -> None:
        self.comparison = comparison
        self.scored_on = cache(partial(scored_on, comparison))  # It reads a model's vectors.
        datasets = {each.name: each.piece.dataset() for each in comparison.datasets}
        self.settings = {
            (t.dataset, t.design.name): Setting(t.dataset, datasets[t.dataset], t.design)
            for t in comparison.trials
        }

    def scores(self, trial: Trial) -> dict[str, float]:
        """Its `real` score, and its `gain` over its controls, which is NaN if there are none."""
        comparison, setting = self.comparison, self.settings[trial.dataset, trial.design.name]
        covered = self.scored_on(trial.model, trial.dataset)
        scores = setting.constant(covered, trial.seed, range(comparison.controls + 1)).scores
        real, *controls = scores.loc[scores["metric"] == setting.task.metric, "value"]
        gain = setting.task.gain(real, np.mean(controls)) if controls else np.nan
        return {"real": float(real), "gain": float(gain)}


def luck(comparison: Comparison, constant: ConstantGuess) -> list[Block]:
    regressions = [t for t in comparison.trials if not t.design.task.classifies]
    regressions = [trial for trial in regressions if not trial.why_unmeasured()]
    regressions.sort(key=lambda trial: comparison.tasks.index(trial.design.name))
    found = []
    for trial in regressions:
        task = trial.design.task
        row = (trial.design.name, task.title, trial.where)
        if comparison.controls and trial.context == "mean":
            measure = f"{task.gain_heading} of a constant guess"
            found.append(((*row, measure), trial.model, trial.seed, constant.scores(trial)["gain"]))
        measure = f"R², {comparison.probe_titles[trial.probe]}"
        found.append(((*row, measure), trial.model, trial.seed, mean_r2(trial)))
    table = pd.DataFrame(found, columns=["row", "model", "seed", "value"]).drop_duplicates()
    rows = [
        [*row[1:], *(spread([*own["value"][own["model"] == m]], 3) for m in comparison.labels)]
        for row, own in table.groupby("row", sort=False)
    ]
    caption = (
        "A control's targets are shuffled across the split, so its test places can be harder or "
        "easier than the task's. The first row of each group is the PER that this alone gives: "
        "that of always answering the training mean, on the same split and shuffles. R² is the "
        "share of the test places' variance that a probe explains (for GPS, the mean of latitude's "
        "and longitude's). At 0 or below, the probe is no better than their mean."
    )
    header = ["Task", "Dataset", "Measure", *comparison.labels.values()]
    shown = Table("luck", caption, header, rows, labels=3)
    return [Heading("Luck or knowledge?"), shown] if rows else []


def mean_r2(trial: Trial) -> float:
    """R², as the mean over the task's targets."""
    real = pd.read_parquet(trial.fits[0].path(".parquet"), filters=[("permutation", "==", 0)])
    truth, guess = trial.design.task.truth_and_guess(real)
    return float(np.mean([r2(truth[:, [i]], guess[:, [i]]) for i in range(truth.shape[1])]))
