"""Planning for the studies that ask a model questions, and so need its language-model head."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import pandas as pd

from placeprobe.arrays import slices
from placeprobe.asking.questions import Question
from placeprobe.asking.quiz import Quiz, lacks, quiz
from placeprobe.errors import suggest
from placeprobe.pieces.answers import Answers, LanguageModel, SpellingAnswers
from placeprobe.pieces.recipe import Recipe
from placeprobe.scoring.study import Study
from placeprobe.vectors.average import distinct
from placeprobe.vectors.transformer import Transformer
from placeprobe.workflow.grid import ModelGrid

#: Asking about one name takes about as long as embedding this many.
EMBEDDINGS_PER_QUESTION = 8


@dataclass(frozen=True)
class PlannedQuestion:
    """A question on a dataset, with the spelling baseline's answers to it."""

    dataset: str
    name: str
    question: Question
    spelling: SpellingAnswers


@dataclass(frozen=True)
class AskedWording:
    """One model's answers to one wording of a question."""

    model: str
    dataset: str
    question: str
    template: str
    shards: list[Answers]

    def why_unanswered(self) -> str | None:
        return self.shards[0].record().get("why")

    def answers(self) -> pd.DataFrame:
        """Read the `answer` and its `log_probability` for each name."""
        return pd.concat(pd.DataFrame(shard.record()) for shard in self.shards).set_index("name")


@dataclass(frozen=True)
class AskingStudy(Study):
    refused: list[list[str]]  # the label of each model that predicts no words, and the reason

    def left_out_with(self, pieces: Mapping[str, Recipe]) -> list[list[str]]:
        """List the models that gave no answers.

        `pieces` holds one piece for each model. If the model turned out to predict no words once
        it was loaded, that piece's record says so.
        """
        reasons = {self.labels[model]: piece.record().get("why") for model, piece in pieces.items()}
        wordless = [[label, why] for label, why in reasons.items() if why]
        return [*self.refused, *super().models_left_out(), *wordless]


class AskingGrid(ModelGrid):
    @property
    def model_names(self) -> list[str]:
        models = map(self.config.model, super().model_names)
        return [model.name for model in models if not model.why_predicts_no_words]

    def study(self, **parts: Any) -> Any:
        models = [self.config.model(name) for name in super().model_names]
        refused = [[m.label, m.why_predicts_no_words] for m in models if m.why_predicts_no_words]
        return super().study(refused=refused, **parts)

    def language_model(self, name: str, **changes: bool) -> LanguageModel:
        model = self.config.model(name)
        weights = self.stages.fetch(model)
        assert weights and isinstance(model.source, Transformer)
        source = model.source.model_copy(update={"store": "float32", **changes})
        return LanguageModel(weights, source, self.config.device, self.config.gpu_gb)

    @cache
    def why_unsuited(self, dataset: str, question: str) -> str | None:
        """Return why the question cannot be asked about the dataset's places, if it cannot."""
        places = self.stages.dataset(dataset).places
        return lacks(question, self.config.ask.question(question), places)

    def column_advice(self, question: str) -> str:
        """Suggest another column, if no dataset has the one that holds the question's answers."""
        column = self.config.ask.question(question).column
        tables = map(self.stages.dataset, self.datasets)
        available = dict.fromkeys(name for table in tables for name in table.available)
        return f" {suggest(column, available)}" if column and column not in available else ""

    @cache
    def quiz(self, dataset: str, question: str) -> Quiz:
        places = self.stages.dataset(dataset).places
        return quiz(question, self.config.ask.question(question), places)

    def question(self, dataset: str, question: str) -> PlannedQuestion:
        found, config = self.quiz(dataset, question), self.config
        names, stem = found.places["name"][found.truths.index], self.stages.plain(dataset).name
        folds, seed = config.strict.folds, min(config.seeds)
        spelling = SpellingAnswers(stem, list(names), list(found.truths), folds, seed)
        return PlannedQuestion(dataset, question, config.ask.question(question), spelling)

    def wording(self, model: str, dataset: str, question: str, template: str) -> AskedWording:
        found, stem = self.quiz(dataset, question), self.stages.plain(dataset).name
        names, barred = ["", *distinct(found.names(template))], found.barred(template)
        size = max(1, self.config.names_per_job // EMBEDDINGS_PER_QUESTION)
        shards = [
            Answers(self.language_model(model), stem, template, names[part], found.forms, barred)
            for part in slices(len(names), size)
        ]
        return AskedWording(model, dataset, question, template, shards)
