"""Beside each regression's PER: what a constant guess gets, and R²."""

from collections import defaultdict

import numpy as np
import pandas as pd

from placeprobe.probing.metrics import r2
from placeprobe.reporting.document import Block, Heading, Table
from placeprobe.reporting.formats import NOTHING, spread
from placeprobe.studies.common.scores import name_facts
from placeprobe.studies.common.setting import Setting
from placeprobe.studies.common.study import Comparison, Trial

CONSTANT = "PER of a constant guess"


def luck(comparison: Comparison) -> list[Block]:
    regressions = [t for t in comparison.trials if not t.design.task.higher_is_better]
    regressions.sort(key=lambda trial: comparison.tasks.index(trial.design.name))
    cells: dict[tuple[str, ...], dict[str, dict[int, float]]] = defaultdict(
        lambda: defaultdict(dict)
    )
    guesses = _ConstantGuesses(comparison)
    for trial in regressions:
        task = trial.design.task
        if comparison.controls and trial.context == "mean":
            cells[task.title, trial.where, CONSTANT][trial.model][trial.seed] = guesses.per(trial)
        measure = f"R², {comparison.probe_titles[trial.probe]}"
        cells[task.title, trial.where, measure][trial.model][trial.seed] = _r2(trial)
    rows = [
        [*key, *(spread([*own[m].values()], 3) if m in own else NOTHING for m in comparison.labels)]
        for key, own in cells.items()
    ]
    caption = (
        "A control's targets are shuffled across the split, so its test places can be harder or "
        "easier than the task's. The first row of each group is the PER that this alone gives: "
        "that of always answering the training mean, on the same split and shuffles. R² is the "
        "share of the test places' variance that a probe explains (for GPS, the mean of latitude's "
        "and longitude's). At 0 or below, the probe is no better than their mean."
    )
    header = ["Task", "Dataset", "Measure", *comparison.labels.values()]
    table = Table("luck", caption, header, rows, labels=3)
    return [Heading("Luck or knowledge?"), table] if rows else []


def _r2(trial: Trial) -> float:
    real = pd.read_parquet(trial.fits[0].path(".parquet"), filters=[("permutation", "==", 0)])
    pairs = ((real[[c]], real[[f"predicted_{c}"]]) for c in trial.design.task.columns)
    return float(np.mean([r2(truth.to_numpy(), guess.to_numpy()) for truth, guess in pairs]))


class _ConstantGuesses:
    def __init__(self, comparison: Comparison) -> None:
        self.comparison = comparison
        self.datasets = {each.name: each.piece.dataset() for each in comparison.datasets}
        self.settings: dict[tuple[str, str], Setting] = {}

    def per(self, trial: Trial) -> float:
        """On the places that the trial's model is scored on."""
        comparison, dataset = self.comparison, self.datasets[trial.dataset]
        covered = np.ones(len(dataset.places), bool)
        for cell in comparison.vectors:
            limits = cell.model == trial.model or comparison.common_places
            if cell.dataset == trial.dataset and limits:
                covered &= name_facts(cell.piece, dataset.places)["covered"].to_numpy(bool)
        fresh = Setting(trial.dataset, dataset, trial.design)
        setting = self.settings.setdefault((trial.dataset, trial.design.name), fresh)
        scores = setting.constant(covered, trial.seed, range(comparison.controls + 1)).scores
        real, *controls = scores.loc[scores["metric"] == setting.task.metric, "value"]
        return float(setting.task.gain(real, np.mean(controls)))
