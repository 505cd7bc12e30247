"""The strict protocol's scores and verdicts, as summary.csv and differences.csv have them."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from placeprobe.probing.metrics import TITLES
from placeprobe.reporting.document import Block, Heading, Table
from placeprobe.reporting.formats import NOTHING, number
from placeprobe.reporting.uncertainty import Estimate
from placeprobe.studies.common.setting import Setting
from placeprobe.studies.strict import references
from placeprobe.studies.strict.results import StrictResults


@dataclass(frozen=True)
class Findings:
    results: StrictResults
    summary: pd.DataFrame
    differences: pd.DataFrame

    def overview(self) -> list[Block]:
        settings, entrants = self.results.settings, self.results.comparison.models
        if not settings:
            return ["No probing task was run, so the strict protocol has nothing to show."]
        absent = {each.model.name: "unavailable" for each in entrants if each.unavailable}
        told = {name: f"Told: {label}" for name, label in references.LABELS.items()}
        labels = self.results.labels | {n: told[n] for n in told if n in set(self.summary["model"])}
        columns = [self._cells(setting) for setting in settings]
        rows = [
            [label, *(cells.get(name, absent.get(name, NOTHING)) for cells in columns)]
            for name, label in labels.items()
        ]
        higher = dict.fromkeys(s.task.unit for s in settings if s.task.higher_is_better)
        caption = (
            "Scores on places that the probe never saw, with 95% intervals. Lower is better"
            f"{', except for ' + ' and '.join(higher) if higher else ''}. A model knows something "
            "only where it beats the baselines. Rows marked “Told” are given the place's country "
            "or continent, and only set a scale. Where n is shown, fewer places were scored, so "
            "compare by the paired differences and not down the column."
        )
        header = ["Model", *(setting.title_with_unit for setting in settings)]
        verdicts = filter(None, map(self._verdict, settings))
        return [Table("findings", caption, header, rows), *verdicts]

    def details(self, scores: pd.DataFrame) -> list[Block]:
        """`scores` has the metrics that get no interval."""
        study = self.results.study
        real = scores.query("context == 'mean' and layer == 'mean' and permutation == 0")
        return [
            "Ridge regression on standardised vectors, tuned on the training places alone, "
            "predicts numbers, such as a point on the sphere or log10 of the population. Logistic "
            f"regression predicts borders. Every place is tested once in {study.folds} folds, and "
            f"scores are averaged over {len(study.comparison.seeds)} seed(s). The random split "
            f"keeps places of one name together. Intervals come from {study.bootstrap:,} resamples "
            "of whole countries, or of regions where there are few.",
            "The control is the same probe with shuffled targets. PER is the share of the "
            "control's error that the probe removes, and selectivity or gain is what it adds to "
            "the score. Pooled R² is taken over all of a target's dimensions together. Proximity "
            "error is the share of other places predicted nearer to a place than it is itself: 0 "
            "is perfect, and the constant's value is chance.",
            "The baselines know nothing, as a constant guess and random vectors do, or only how a "
            "name is spelt.",
            *(self._in_full(s, s.rows(real), i) for i, s in enumerate(self.results.settings, 1)),
        ]

    def paired(self) -> list[Block]:
        tables, labels = [], self.results.labels
        for position, setting in enumerate(self.results.settings, 1):
            rows = [
                [
                    f"{labels[pair.first]} − {labels[pair.second]}",
                    _text(pair, setting.digits) + (" †" if pair.significant else ""),
                    f"{pair.n:,}",
                ]
                for pair in setting.rows(self.differences).itertuples()
            ]
            if rows:
                name, header = f"differences-{position}", ["Models", "Difference", "n"]
                tables.append(Table(name, setting.title_with_unit, header, rows, folded=True))
        introduction = (
            "The first model's score minus the second's, with both probes trained and tested on "
            "the places that both cover. † marks a difference that holds when the number of "
            "comparisons in its table is allowed for, so an interval may leave out 0 without it."
        )
        return [Heading("Paired differences", 3), introduction, *tables] if tables else []

    def _scores(self, setting: Setting, metric: str) -> dict[str, Any]:
        rows = setting.rows(self.summary)
        return {row.model: row for row in rows[rows["metric"] == metric].itertuples()}

    def _cells(self, setting: Setting) -> dict[str, str]:
        scores = self._scores(setting, setting.task.metric)
        most = max(row.n for row in scores.values())
        return {
            model: _text(row, setting.digits) + (f", n = {row.n:,}" if row.n < most else "")
            for model, row in scores.items()
        }

    def _verdict(self, setting: Setting) -> str | None:
        """The best model wins most comparisons. Its rival is the baseline that it leads least."""
        labels, pairs = self.results.labels, setting.rows(self.differences).dropna(subset="value")
        pairs = pairs.assign(lead=pairs["value"] * (1 if setting.task.higher_is_better else -1))
        pairs = pairs[~pairs["first"].isin(self.results.baselines)]
        is_baseline = pairs["second"].isin(self.results.baselines)
        duels, trials = pairs[~is_baseline], pairs[is_baseline]
        if trials.empty:
            return None
        wins = duels["first"].where(duels["lead"] >= 0, duels["second"]).value_counts()
        margins = trials.groupby("first", sort=False)["lead"].min()
        best = max(margins.index, key=lambda model: (wins.get(model, 0), margins[model]))
        rival = next(trials[trials["first"] == best].sort_values("lead").itertuples())
        verb = "beats" if rival.lead > 0 else "trails"
        if not rival.significant:
            verb = "cannot be told from"
        verdict = (
            f"{setting.title}. The best model, {labels[best]}, {verb} the best baseline, "
            f"{labels[rival.second]}. The difference in {setting.task.unit} is "
            f"{_text(rival, setting.digits)}"
        )
        if rival.n < max(row.n for row in self._scores(setting, setting.task.metric).values()):
            verdict += f", with n = {rival.n:,} for both"
        ties = duels.loc[~duels["significant"], ["first", "second"]].to_numpy().tolist()
        if peers := [labels[m] for pair in ties if best in pair for m in pair if m != best]:
            verdict += f". {labels[best]} cannot be told from {', '.join(peers)}"
        return f"{verdict}."

    def _in_full(self, setting: Setting, scores: pd.DataFrame, position: int) -> Table:
        task, means = setting.task, scores.groupby(["model", "metric"])["value"].mean()
        further = [metric for metric in scores["metric"].unique() if metric != task.metric]
        controls = self._scores(setting, "control")
        gains, rows = self._scores(setting, task.gain_heading.lower()), []
        for model, row in self._scores(setting, task.metric).items():
            if row.role != "reference":
                control = number(controls[model].value, setting.digits) if controls else NOTHING
                cells = [f"{row.n:,}", _text(row, setting.digits), control]
                cells.append(_text(gains[model], 3) if gains else NOTHING)
                cells += [number(means[model, metric]) for metric in further]
                rows.append([self.results.labels[model], *cells])
        header = ["Model", "n", task.heading, "Control", task.gain_heading]
        header += [TITLES.get(metric, metric) for metric in further]
        name = f"strict-{position}-{setting.design.name}-{setting.design.split.name}"
        return Table(name, setting.title, header, rows)


def _text(row: Any, digits: int | None) -> str:
    return Estimate(row.value, row.low, row.high).text(digits)
