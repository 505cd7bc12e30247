"""The axes of asking."""

from dataclasses import dataclass
from functools import cache

import pandas as pd

from placeprobe.arrays import slices
from placeprobe.asking.questions import Question
from placeprobe.asking.quiz import Quiz, lacks, quiz
from placeprobe.errors import ConfigError, suggest
from placeprobe.pieces.answers import Answers, SpeltAnswers
from placeprobe.pieces.fits import Fit
from placeprobe.pieces.vectors import Average
from placeprobe.probing.protocols import STRICT_TASKS, Design
from placeprobe.probing.splits import Split
from placeprobe.scoring.study import Cell, LeftOut, PlaceSet
from placeprobe.vectors.average import distinct
from placeprobe.workflow.asking import SpeakerGrid, Speakers

#: Asking about a name takes about as long as embedding so many.
EMBEDDINGS_PER_QUESTION = 8


@dataclass(frozen=True)
class Topic:
    """A question on a dataset."""

    dataset: str
    name: str
    question: Question
    spelt: SpeltAnswers

    def quiz(self, places: pd.DataFrame) -> Quiz:
        return quiz(self.name, self.question, places)


@dataclass(frozen=True)
class Asking:
    model: str
    dataset: str
    question: str
    template: str
    shards: list[Answers]


@dataclass(frozen=True)
class Ask:
    speakers: Speakers
    datasets: list[PlaceSet]
    topics: list[Topic]
    askings: list[Asking]
    probes: list[Cell[Fit]]
    vectors: list[Cell[Average]]
    left_out: list[LeftOut]
    breakdowns: list[str]
    bootstrap: int


class AskGrid(SpeakerGrid):
    name, traces = "ask", [Answers.folder, SpeltAnswers.folder]
    is_on_page = True
    public = ["ask.md", "ask/scores.csv", "ask/answers.csv", "ask/figures"]

    @property
    def named(self) -> list[str]:
        return self.config.ask.models

    @property
    def datasets(self) -> list[str]:
        return self.known(self.config.ask.datasets, "ask.datasets")

    def left_out(self, dataset: str) -> list[LeftOut]:
        ask, places = self.config.ask, self.stages.dataset(dataset).places
        reasons = {
            name: lacks(name, ask.question(name), places) for name in ask.questions or ask.known
        }
        return [LeftOut(dataset, name, why) for name, why in reasons.items() if why]

    @cache
    def questions(self, dataset: str) -> list[str]:
        left_out = [each.task for each in self.left_out(dataset)]
        return [
            name
            for name in self.config.ask.questions or self.config.ask.known
            if name not in left_out
        ]

    @cache
    def quiz(self, dataset: str, question: str) -> Quiz:
        places = self.stages.dataset(dataset).places
        return quiz(question, self.config.ask.question(question), places)

    def asking(self, model: str, dataset: str, question: str, template: str) -> Asking:
        found, stem = self.quiz(dataset, question), self.stages.plain(dataset).name
        names, barred = ["", *distinct(found.names(template))], found.barred(template)
        shards = [
            Answers(self.language_model(model), stem, template, names[part], found.forms, barred)
            for part in slices(
                len(names), max(1, self.config.names_per_job // EMBEDDINGS_PER_QUESTION)
            )
        ]
        return Asking(model, dataset, question, template, shards)

    def topic(self, dataset: str, question: str) -> Topic:
        found, config = self.quiz(dataset, question), self.config
        names, stem = found.places["name"][found.truths.index], self.stages.plain(dataset).name
        draw = (config.strict.folds, min(config.seeds))
        spelt = SpeltAnswers(stem, list(names), list(found.truths), *draw)
        return Topic(dataset, question, config.ask.question(question), spelt)

    def probe(self, model: str, dataset: str) -> Cell[Fit]:
        """The strict protocol's own fit of the position, on the random split."""
        config, places = self.config, self.stages.dataset(dataset).places
        design = Design(
            "gps", STRICT_TASKS["gps"], Split.strict("random", places, config.strict.folds)
        )
        self.stages.left_out(design, dataset)  # It refuses too few places.
        vectors, seed = self.stages.vectors(model, dataset), min(config.seeds)
        fits = self.stages.fits(vectors, dataset, [], design, config.strict.ridge, seed)
        return Cell(model, dataset, fits[0])

    def study(self, topics: list[Topic], askings: list[Asking], probes: list[Cell[Fit]]) -> Ask:
        left_out = [entry for dataset in self.datasets for entry in self.left_out(dataset)]
        self._require_asked({topic.name for topic in topics}, left_out)
        datasets, strict = [self.stages.places(name) for name in self.datasets], self.config.strict
        vectors = [
            Cell(c.model, c.dataset, self.stages.vectors(c.model, c.dataset)) for c in probes
        ]
        pieces = (topics, askings, probes, vectors)
        return Ask(
            self.speakers(), datasets, *pieces, left_out, strict.breakdowns, strict.bootstrap
        )

    def _require_asked(self, asked: set[str], left_out: list[LeftOut]) -> None:
        """A question that the user chose or wrote must suit some dataset."""
        ask, tables = self.config.ask, [self.stages.dataset(name) for name in self.datasets]
        available = list(dict.fromkeys(column for table in tables for column in table.available))
        for name in ask.questions or ask.question_catalog:
            if name not in asked:
                why = "; ".join(f"{e.dataset}: {e.reason}" for e in left_out if e.task == name)
                column = ask.question(name).column
                advice = (
                    f" {suggest(column, available)}" if column and column not in available else ""
                )
                raise ConfigError(
                    f"ask: the question {name} suits none of `ask.datasets` ({why}). "
                    f"List a table that it does there.{advice}"
                )
