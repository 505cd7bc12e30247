"""Marking each model's answers, and scoring them beside the baselines."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from placeprobe.asking.quiz import Quiz, quiz
from placeprobe.pieces.fits import Fit
from placeprobe.places.sphere import points_of, to_points
from placeprobe.scoring.bootstrap import Bootstrap, Estimate, estimates_table
from placeprobe.scoring.metrics import MacroAccuracy, Metric
from placeprobe.scoring.table import ScoreTable, stacked
from placeprobe.scoring.verdicts import Lead
from placeprobe.studies.ask.grid import Ask
from placeprobe.workflow.asking import PlannedQuestion

#: In place of a template, this stands for the mean over all wordings.
MEAN = "mean"
BASELINES = {"most-common": "The most common answer", "spelling": "A classifier of spelling"}
#: The prefix of a model's own baseline: its answer when the name is left out of the statement.
NAMELESS = "nameless:"
KEYS = ["model", "dataset", "question", "template"]


@dataclass(frozen=True)
class MarkedQuestion:
    """All the answers to one question on one dataset."""

    key: dict[str, str]  # the dataset and the question
    quiz: Quiz
    answers: pd.DataFrame  # by place: model, template, answer, log_probability, right, km
    probes: dict[str, Fit]  # the GPS fit of each model that has answered
    accuracy: Metric

    @property
    def title(self) -> str:
        return "{question} ({dataset})".format_map(self.key)

    @property
    def models(self) -> list[str]:
        return list(self.probes)

    @cached_property
    def means(self) -> pd.DataFrame:
        """Each model's `right` and `km` at each place, averaged over the wordings."""
        by_place = self.answers.groupby(["model", "place"], sort=False)[["right", "km"]]
        return by_place.mean().reset_index("model").assign(template=MEAN)

    @cached_property
    def table(self) -> ScoreTable:
        """The share of the wordings in which each place is answered correctly."""
        return ScoreTable(self.means.assign(value=self.means["right"]), self.accuracy)

    @cached_property
    def scores(self) -> dict[tuple[str, str, str], Estimate]:
        """Every score, by model, template and metric."""
        found: dict[tuple[str, str, str], Estimate] = {}
        bootstrap = self.accuracy.bootstrap
        rows = pd.concat([self.answers[self.answers["template"] != MEAN], self.means])
        metrics = {
            "accuracy": ("right", self.accuracy),
            "macro_accuracy": ("right", MacroAccuracy(bootstrap, truth=self.quiz.truth)),
            "km": ("km", Metric(bootstrap, "km", higher_is_better=False)),
        }
        for name, (column, metric) in metrics.items():
            scores = ScoreTable(rows.assign(value=rows[column]), metric).scores("template")
            found |= {(model, template, name): each for (model, template), each in scores.items()}
        for model, own in self.answers.groupby("model", sort=False):
            if own["template"].nunique() > 1:
                found[model, MEAN, "spread"] = self._spread(own)
        return found

    def leads(self) -> list[Lead]:
        """Compare each model with the strongest of its baselines."""
        rivals = {model: [*BASELINES, NAMELESS + model] for model in self.models}
        paired = self.table.differences((m, rival) for m in rivals for rival in rivals[m])
        return [lead for model in rivals if (lead := paired.lead_over(rivals[model], model))]

    @cached_property
    def encoded(self) -> dict[str, pd.Series]:
        """For each model and place: whether the probe's guess implies the right answer."""
        return {m: self._encoded(fit) for m, fit in self.probes.items() if self.quiz.has_classes}

    def _spread(self, answers: pd.DataFrame) -> Estimate:
        """Estimate the accuracy of the best wording minus that of the worst."""
        rights = answers.pivot(columns="template", values="right")
        estimate = self.accuracy.bootstrap.estimate
        return estimate(rights, lambda m: m[rights.columns].apply(np.ptp, axis=1)).within(0, 1)

    def _encoded(self, fit: Fit) -> pd.Series:
        """Return whether the training place nearest to each guess has the tested place's answer."""
        guesses = pd.read_parquet(fit.path(".parquet")).query("permutation == 0").set_index("place")
        truth, found = self.quiz.truth, []
        for _, tested in guesses.loc[truth.index].groupby("fold"):
            others = truth.drop(tested.index)
            if others.empty:
                others = truth
            north, east = tested["predicted_latitude"], tested["predicted_longitude"]
            put = to_points(latitude=north, longitude=east)
            nearest = KDTree(points_of(self.quiz.places.loc[others.index])).query(put)[1]
            found.append(truth[tested.index] == others.to_numpy()[nearest])
        return pd.concat(found)[truth.index]


def mark(study: Ask, planned: PlannedQuestion) -> MarkedQuestion:
    """Mark the answers of the models, of the two baselines, and of each model without the name."""
    asked = quiz(planned.name, planned.question, study.stored[planned.dataset].places)
    places, models, nameless = asked.truths.index, {}, {}
    for wording in study.wordings:
        is_own = (wording.dataset, wording.question) == (planned.dataset, planned.name)
        if is_own and not wording.why_unanswered():
            said, model, template = wording.answers(), wording.model, wording.template
            own = said.loc[asked.names(template)].set_axis(places)
            models[model, template] = asked.marked(own["answer"]).join(own["log_probability"])
            always = pd.Series(said["answer"][""], places)
            nameless[NAMELESS + model, template] = asked.marked(always)
    baselines = {
        ("most-common", MEAN): asked.marked(pd.Series(asked.truths.explode().mode()[0], places)),
        ("spelling", MEAN): asked.marked(pd.Series(planned.spelling.record()["answer"], places)),
    }
    answers = pd.concat(models | baselines | nameless, names=["model", "template", "place"])
    fits = {cell.model: cell.piece for cell in study.probes if cell.dataset == planned.dataset}
    return MarkedQuestion(
        key={"dataset": planned.dataset, "question": planned.name},
        quiz=asked,
        answers=answers.reset_index(["model", "template"]),
        probes={model: fits[model] for model, _ in models},
        accuracy=Metric(Bootstrap(asked.places, study.bootstrap)),
    )


def scores_table(questions: list[MarkedQuestion]) -> pd.DataFrame:
    keys = ["model", "template", "metric"]
    tables = (estimates_table(each.scores, keys).assign(**each.key) for each in questions)
    return stacked(tables, [*KEYS, "metric", "value", "low", "high", "n"])


def answers_table(questions: list[MarkedQuestion]) -> pd.DataFrame:
    """Return the models' own answers, with a row for each wording and place."""
    tables = []
    for each in questions:
        for model in each.models:
            own = each.answers[each.answers["model"] == model]
            own = own.assign(name=each.quiz.places["name"], truth=each.quiz.truth, **each.key)
            own = own.assign(right=own["right"] > 0, encoded=each.encoded.get(model))
            tables.append(own.reset_index())
    said = ["answer", "log_probability", "right", "km", "encoded"]
    return stacked(tables, [*KEYS, "place", "name", "truth", *said])
