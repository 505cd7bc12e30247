"""The strict protocol's pieces, read once for all its tables and figures."""

from collections import defaultdict

import pandas as pd

from placeprobe.reporting.uncertainty import Bootstrap
from placeprobe.studies.common.scores import SCORE_COLUMNS, gather, read_examples
from placeprobe.studies.common.setting import Setting, with_continents
from placeprobe.studies.common.study import Trial
from placeprobe.studies.strict.grid import Strict


def strict_scores(study: Strict) -> pd.DataFrame:
    """Each model's layers follow its other scores on that dataset."""
    order = [(cell.dataset, cell.model) for cell in study.comparison.vectors]
    trials = [*study.comparison.trials, *study.sweeps]
    trials.sort(key=lambda trial: order.index((trial.dataset, trial.model)))
    return gather(trials)[[*SCORE_COLUMNS, "split", "layer"]]


class StrictResults:
    def __init__(self, study: Strict) -> None:
        comparison = study.comparison
        self.study, self.comparison, self.labels = study, comparison, comparison.labels
        self.baselines = [each.model.name for each in comparison.models if each.model.is_baseline]
        self.scores = strict_scores(study).query("context == 'mean'")

        grouped: dict[tuple[str, str, str], list[Trial]] = defaultdict(list)
        for trial in comparison.trials:
            if trial.context == "mean":
                grouped[trial.dataset, trial.design.name, trial.design.split.name].append(trial)
        datasets = {name: with_continents(places) for name, places in comparison.tables().items()}
        self.settings = [self._setting(ts, datasets[key[0]]) for key, ts in grouped.items()]
        self.settings.sort(key=lambda setting: comparison.tasks.index(setting.design.name))
        self.located = [setting for setting in self.settings if setting.task.locates]
        #: The first of those for each dataset, for what is shown once per dataset.
        self.mapped = [
            s for s in self.located if s is next(t for t in self.located if t.dataset == s.dataset)
        ]

    def _setting(self, trials: list[Trial], places: pd.DataFrame) -> Setting[str]:
        design, models = trials[0].design, dict.fromkeys(trial.model for trial in trials)
        examples = {m: read_examples(t for t in trials if t.model == m) for m in models}
        bootstrap = Bootstrap(places, design.split, self.study.bootstrap)
        return Setting(trials[0].dataset, design, places, bootstrap, examples)
