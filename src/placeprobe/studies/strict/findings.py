"""The strict protocol's scores and verdicts, as summary.csv and differences.csv have them."""

from dataclasses import dataclass

import pandas as pd

from placeprobe.probing.metrics import TITLES
from placeprobe.reporting.document import Block, Table
from placeprobe.scoring import references
from placeprobe.scoring.bootstrap import Estimate
from placeprobe.scoring.condition import Setting
from placeprobe.scoring.formats import NOTHING, TOO_FEW, number
from placeprobe.scoring.verdicts import Verdict, verdict
from placeprobe.studies.strict.results import StrictResults


@dataclass(frozen=True)
class Findings:
    results: StrictResults
    summary: pd.DataFrame
    differences: pd.DataFrame

    def verdict(self, setting: Setting) -> Verdict | None:
        return verdict(setting, self.differences, self.results.labels, self.results.baselines)

    def scores(self, setting: Setting, metric: str = "") -> dict[str, Estimate]:
        """Of the models, baselines and references. The default is the task's own metric."""
        rows = setting.rows(self.summary)
        own = rows[rows["metric"] == (metric or setting.task.metric)]
        return {row.model: Estimate.of(row) for row in own.itertuples()}

    def most(self, setting: Setting) -> int:
        """How many examples the fullest score has."""
        return max(score.n for score in self.scores(setting).values())

    def overview(self) -> list[Block]:
        results, settings = self.results, self.results.settings
        if not settings:
            return []
        absent = {e.model.name: "unavailable" for e in results.comparison.models if e.unavailable}
        told = self.summary.query("role == 'reference'")["model"].unique()
        labels = results.labels | {n: f"Baseline: {results.labels[n]}" for n in results.baselines}
        labels |= {name: f"Told: {references.label(name)}" for name in told}
        columns = [self._cells(setting) for setting in settings]
        rows = [
            [label, *(cells.get(name, absent.get(name, NOTHING)) for cells in columns)]
            for name, label in labels.items()
        ]
        higher = dict.fromkeys(s.task.unit for s in settings if s.task.higher_is_better)
        caption = (
            "Scores on places that the probe never saw, with 95% intervals. Lower is better"
            f"{', except for ' + ' and '.join(higher) if higher else ''}. Where n is shown, fewer "
            "places were scored, so compare by the paired differences and not down the column."
        )
        header = ["Model", *(setting.title_with_unit for setting in settings)]
        verdicts = enumerate(map(self.verdict, settings), 1)
        best = frozenset((list(labels).index(v.best), i) for i, v in verdicts if v and v.is_win)
        return [Table("findings", caption, header, rows, best=best)]

    def details(self, scores: pd.DataFrame) -> list[Block]:
        """`scores` has the metrics that get no interval."""
        study = self.results.study
        real = scores.query("context == 'mean' and layer == 'mean' and permutation == 0")
        return [
            "Ridge regression on standardised vectors, tuned on the training places alone, "
            "predicts numbers, such as a point on the sphere or log10 of the population. Logistic "
            f"regression predicts borders, and a discriminant classes. Except with a fixed test "
            f"set, every place is tested once in {study.folds} folds, and "
            f"scores are averaged over {len(study.comparison.seeds)} seed(s). The random split "
            f"keeps places of one name together. Intervals come from {study.bootstrap:,} resamples "
            "of whole countries or held-out groups, or of regions where there are few.",
            "The control is the same probe with shuffled targets. PER is the share of the "
            "control's error that the probe removes, and selectivity or gain is what it adds to "
            "the score. Pooled R² is taken over all of a target's dimensions together. Proximity "
            "error is the share of other places predicted nearer to a place than it is itself: 0 "
            "is perfect, and the constant's value is chance.",
            *(self._in_full(s, s.rows(real), i) for i, s in enumerate(self.results.settings, 1)),
        ]

    def paired(self) -> list[Block]:
        settings, labels = self.results.settings, self.results.labels
        columns = [self._differences(setting) for setting in settings]
        rows = [
            [f"{labels[a]} − {labels[b]}", *(cells.get((a, b), NOTHING) for cells in columns)]
            for a, b in dict.fromkeys(pair for cells in columns for pair in cells)
            if a not in self.results.baselines
        ]
        caption = (
            "The first model's score minus the second's, with both probes trained and tested on "
            "the places that both cover. † marks a difference that holds when the number of "
            "comparisons in its column is allowed for, so an interval may leave out 0 without it."
        )
        header = ["Models", *(setting.title_with_unit for setting in settings)]
        return [Table("differences", caption, header, rows)] if rows else []

    def _differences(self, setting: Setting) -> dict[tuple[str, str], str]:
        pairs, cells = setting.rows(self.differences), {}
        for pair in pairs.itertuples():
            text = Estimate.of(pair).text(setting.digits, among=pairs["n"].max())
            cells[pair.first, pair.second] = f"{text} †" if pair.significant else text
        return cells

    def _cells(self, setting: Setting) -> dict[str, str]:
        scores, most = self.scores(setting), self.most(setting)
        return {
            model: score.text(setting.digits, among=most) if score.n else TOO_FEW
            for model, score in scores.items()
        }

    def _in_full(self, setting: Setting, scores: pd.DataFrame, position: int) -> Table:
        task, means = setting.task, scores.groupby(["model", "metric"])["value"].mean()
        further = [metric for metric in scores["metric"].unique() if metric != task.metric]
        controls = self.scores(setting, "control")
        gains, rows = self.scores(setting, task.gain_metric), []
        for model, score in self.scores(setting).items():
            if model in self.results.labels:
                control = number(controls[model].value, setting.digits) if controls else NOTHING
                cells = [f"{score.n:,}", score.text(setting.digits), control]
                cells.append(gains[model].text(3) if gains else NOTHING)
                cells += [number(means.get((model, metric))) for metric in further]
                rows.append([self.results.labels[model], *cells])
        header = ["Model", "n", task.heading, "Control", task.gain_heading]
        header += [TITLES.get(metric, metric) for metric in further]
        name = f"strict-{position}-{setting.design.name}-{setting.design.split.name}"
        return Table(name, setting.title, header, rows, folded=True)
