"""The grid of the asking study: models, datasets, questions and their wordings."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from placeprobe.errors import ConfigError
from placeprobe.pieces.answers import Answers, SpellingAnswers
from placeprobe.pieces.fits import Fit
from placeprobe.pieces.vectors import Average
from placeprobe.probing.protocols import STRICT_TASKS, Design
from placeprobe.probing.splits import Split
from placeprobe.scoring.study import LeftOut, ModelPiece
from placeprobe.studies.ask.settings import AskSettings
from placeprobe.workflow.asking import AskedWording, AskingGrid, AskingStudy, PlannedQuestion


@dataclass(frozen=True)
class Ask(AskingStudy):
    questions: list[PlannedQuestion]
    wordings: list[AskedWording]
    probes: list[ModelPiece[Fit]]
    vectors: list[ModelPiece[Average]]
    breakdowns: list[str]

    def models_left_out(self) -> list[list[str]]:
        return self.left_out_with({each.model: each.shards[0] for each in self.wordings})


class AskGrid(AskingGrid):
    name, study_class, is_on_page = "ask", Ask, True
    traces = [Answers.folder, SpellingAnswers.folder]
    public = ["ask.md", "ask/scores.csv", "ask/answers.csv", "ask/figures"]
    settings: AskSettings

    def left_out(self, dataset: str) -> list[LeftOut]:
        chosen = self.settings.questions or self.settings.known
        return [LeftOut(dataset, q, why) for q in chosen if (why := self.why_unsuited(dataset, q))]

    @cache
    def questions(self, dataset: str) -> list[str]:
        chosen = self.settings.questions or self.settings.known
        return [name for name in chosen if not self.why_unsuited(dataset, name)]

    def probe(self, model: str, dataset: str) -> ModelPiece[Fit]:
        """Plan the strict protocol's GPS probe on the random split, so that its fit is shared."""
        places = self.stages.dataset(dataset).places
        split = Split.strict("random", places, self.config.strict.folds)
        design = Design("gps", STRICT_TASKS["gps"], split)
        self.stages.left_out(design, dataset)  # This refuses a dataset with too few places.
        trial = self.strict_trial(model, dataset, design, min(self.config.seeds))
        return ModelPiece(model, dataset, trial.fits[0])

    def study(self, **parts: Any) -> Ask:
        for name in self.settings.questions or self.settings.question_catalog:
            if not any(name in self.questions(dataset) for dataset in self.datasets):
                why = "; ".join(f"{d}: {self.why_unsuited(d, name)}" for d in self.datasets)
                raise ConfigError(
                    f"ask: the question {name} suits none of `ask.datasets` ({why}). Add a table "
                    f"that it suits to that list, or remove the question.{self.column_advice(name)}"
                )
        vectors = [replace(probe, piece=probe.piece.vectors) for probe in parts["probes"]]
        return super().study(vectors=vectors, breakdowns=self.config.strict.breakdowns, **parts)
