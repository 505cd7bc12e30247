"""From the answers to scores with intervals."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from placeprobe.asking.quiz import Quiz
from placeprobe.pieces.fits import Fit
from placeprobe.places.sphere import points_of, to_points
from placeprobe.scoring.bootstrap import Bootstrap, Estimate
from placeprobe.studies.ask.grid import Ask, Asking, Topic

MEAN = "mean"
BASELINES = {"most-common": "The most common answer", "spelling": "A classifier of spelling"}
NAMELESS = "nameless:"
KEYS = ["model", "dataset", "question", "template"]


@dataclass(frozen=True)
class Marks:
    """One question's answers: for each model and wording, a table as `Quiz.marked` gives it."""

    topic: Topic
    quiz: Quiz
    tables: dict[str, dict[str, pd.DataFrame]]
    bootstrap: Bootstrap

    @property
    def title(self) -> str:
        return f"{self.topic.name}, {self.topic.dataset}"

    @property
    def models(self) -> list[str]:
        return [m for m in self.tables if m not in BASELINES and not m.startswith(NAMELESS)]

    def mean(self, model: str) -> pd.DataFrame:
        """Each place's `right` and `km` over the wordings."""
        return pd.concat(self.tables[model].values())[["right", "km"]].groupby("place").mean()

    def estimate(self, values: pd.Series) -> Estimate:
        return self.bootstrap.mean(_seeded(values))

    def scores(self, table: pd.DataFrame) -> dict[str, Estimate]:
        """In the mean over the true answers, such as countries, each weighs the same."""
        weights = 1 / self.quiz.truth.map(self.quiz.truth.value_counts())
        both = _seeded(pd.DataFrame({"right": table["right"] * weights, "weight": weights}))
        macro = self.bootstrap.estimate(both, lambda m: m["right"] / m["weight"])
        return {
            "accuracy": self.estimate(table["right"]),
            "macro_accuracy": macro.within(0, 1),
            "km": self.estimate(table["km"]),
        }

    def spread(self, model: str) -> Estimate:
        """Between the accuracies of the best wording and the worst."""
        rights = pd.DataFrame({template: t["right"] for template, t in self.tables[model].items()})
        rights.columns = [f"wording {number}" for number in range(rights.shape[1])]
        found = self.bootstrap.estimate(
            _seeded(rights), lambda m: m[rights.columns].apply(np.ptp, axis=1)
        )
        return found.within(0, 1)

    def lead(self, model: str) -> tuple[str, Estimate]:
        """The best of its baselines, and how far its accuracy is ahead."""
        rival = max(
            [*BASELINES, NAMELESS + model], key=lambda name: self.mean(name)["right"].mean()
        )
        return rival, self.estimate(self.mean(model)["right"] - self.mean(rival)["right"])

    def encoded(self, fit: Fit) -> pd.Series:
        """By place: whether the training place nearest to the probe's guess has its answer."""
        guesses = pd.read_parquet(fit.path(".parquet")).query("permutation == 0").set_index("place")
        truth, found = self.quiz.truth, []
        for _, tested in guesses.loc[truth.index].groupby("fold"):
            others = truth.drop(tested.index)
            if others.empty:
                others = truth
            put = to_points(
                latitude=tested["predicted_latitude"], longitude=tested["predicted_longitude"]
            )
            nearest = KDTree(points_of(self.quiz.places.loc[others.index])).query(put)[1]
            found.append(truth[tested.index] == others.to_numpy()[nearest])
        return pd.concat(found)[truth.index]


def read_marks(study: Ask) -> list[Marks]:
    tables, found = {each.name: each.piece.table() for each in study.datasets}, []
    for topic in study.topics:
        quiz = topic.quiz(tables[topic.dataset])
        models: dict[str, dict[str, pd.DataFrame]] = defaultdict(dict)
        nameless: dict[str, dict[str, pd.DataFrame]] = defaultdict(dict)
        for asking in study.askings:
            is_own = (asking.dataset, asking.question) == (topic.dataset, topic.name)
            if is_own and "why" not in asking.shards[0].record():
                said = read_answers(asking)
                own = said.loc[quiz.names(asking.template)].set_axis(quiz.truths.index)
                table = quiz.marked(own["answer"]).assign(log_probability=own["log_probability"])
                models[asking.model][asking.template] = table
                always = pd.Series(said["answer"][""], quiz.truths.index)
                nameless[NAMELESS + asking.model][asking.template] = quiz.marked(always)
        answers = (quiz.truths.explode().mode()[0], topic.spelt.record()["answer"])
        baselines = {
            name: {MEAN: quiz.marked(pd.Series(own, quiz.truths.index))}
            for name, own in zip(BASELINES, answers, strict=True)
        }
        bootstrap = Bootstrap(quiz.places, study.bootstrap)
        found.append(Marks(topic, quiz, {**models, **baselines, **nameless}, bootstrap))
    return found


def read_answers(asking: Asking) -> pd.DataFrame:
    return pd.concat(pd.DataFrame(shard.record()) for shard in asking.shards).set_index("name")


def scores_table(all_marks: list[Marks]) -> pd.DataFrame:
    rows = [
        (
            model,
            marks.topic.dataset,
            marks.topic.name,
            template,
            metric,
            e.value,
            e.low,
            e.high,
            e.n,
        )
        for marks in all_marks
        for model in marks.tables
        for template, metric, e in _scores(marks, model)
    ]
    return pd.DataFrame(rows, columns=[*KEYS, "metric", "value", "low", "high", "n"])


def answers_table(study: Ask, all_marks: list[Marks]) -> pd.DataFrame:
    """The models' own, place by place."""
    columns = [
        *KEYS,
        "place",
        "name",
        "truth",
        "answer",
        "log_probability",
        "right",
        "km",
        "encoded",
    ]
    tables = []
    for marks in all_marks:
        encoded = crossed(study, marks)
        for model in marks.models:
            for template, table in marks.tables[model].items():
                labels = (model, marks.topic.dataset, marks.topic.name, template)
                table = table.assign(name=marks.quiz.places["name"], truth=marks.quiz.truth)
                table = table.assign(right=table["right"] > 0, encoded=encoded.get(model))
                tables.append(table.reset_index().assign(**dict(zip(KEYS, labels, strict=True))))
    return pd.concat(tables)[columns] if tables else pd.DataFrame(columns=columns)


def crossed(study: Ask, marks: Marks) -> dict[str, pd.Series]:
    """What each model encodes, where a position can give the answer."""
    fits = {cell.model: cell.piece for cell in study.probes if cell.dataset == marks.topic.dataset}
    return {model: marks.encoded(fits[model]) for model in marks.models if marks.quiz.has_classes}


def _scores(marks: Marks, model: str) -> Iterator[tuple[str, str, Estimate]]:
    wordings = marks.tables[model]
    for template, table in (wordings | {MEAN: marks.mean(model)}).items():
        for metric, estimate in marks.scores(table).items():
            yield template, metric, estimate
    if len(wordings) > 1:
        yield MEAN, "spread", marks.spread(model)


def _seeded(values: pd.Series | pd.DataFrame) -> pd.Series | pd.DataFrame:
    return pd.concat({0: values}, names=["seed"])
