"""The strict protocol's pieces, by setting and model."""

from collections import defaultdict
from collections.abc import Iterable

import pandas as pd

from placeprobe.scoring.condition import Setting, first_for_each_dataset
from placeprobe.scoring.fits import SCORE_COLUMNS, gather, read_examples, read_refits, scored_on
from placeprobe.scoring.strict import Contest, Entry
from placeprobe.scoring.study import Trial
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
        self.models = [name for name in self.labels if name not in self.baselines]
        datasets = {each.name: each.piece.dataset() for each in comparison.datasets}
        designs = {(t.dataset, t.design.name, t.design.split): t.design for t in comparison.trials}
        self.settings = [
            Setting(name, datasets[name], design, study.bootstrap)
            for (name, _, _), design in designs.items()
        ]
        self.settings.sort(key=lambda setting: comparison.tasks.index(setting.design.name))
        measured = [trial for trial in comparison.trials if not trial.why_unmeasured()]
        self.located = [s for s in self.settings if s.task.locates and by_model(measured, s)]
        #: For what is shown once for each dataset.
        self.mapped = first_for_each_dataset(self.located)
        self._examples: dict[tuple[str, ...], dict[str, pd.DataFrame]] = {}

    def examples(self, setting: Setting) -> dict[str, pd.DataFrame]:
        """Each model's, on all the places that it covers."""
        key = tuple(setting.key.values())
        if key not in self._examples:
            found = by_model(self.comparison.trials, setting)
            self._examples[key] = {model: read_examples(own) for model, own in found.items()}
        return self._examples[key]

    def contest(self, setting: Setting) -> Contest:
        comparison, rematches = self.comparison, by_model(self.study.rematches, setting)
        digests = {c.model: c.piece.digest for c in comparison.vectors if c.dataset == setting.name}
        entries = []
        for model, examples in self.examples(setting).items():
            refits = read_refits(rematches.get(model, []))
            met = {rival: refits[digest] for rival, digest in digests.items() if digest in refits}
            covered = scored_on(comparison, model, setting.name)
            entries.append(Entry(model, model in self.baselines, covered, examples, met))
        return Contest(setting, entries, comparison.seeds, comparison.controls)


def by_model(trials: Iterable[Trial], setting: Setting) -> dict[str, list[Trial]]:
    """Those of one setting, on the mean of the contexts."""
    found = defaultdict(list)
    for trial in trials:
        own = (trial.dataset, trial.design.name, trial.design.split.name, trial.context)
        if own == (*setting.key.values(), "mean"):
            found[trial.model].append(trial)
    return dict(found)
