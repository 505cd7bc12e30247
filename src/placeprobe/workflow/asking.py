"""The models of a study that needs their heads."""

from abc import abstractmethod
from dataclasses import dataclass

from placeprobe.pieces.answers import LanguageModel
from placeprobe.pieces.recipe import Recipe
from placeprobe.reporting.document import Block, Heading, Table
from placeprobe.scoring.study import ComparedModel
from placeprobe.vectors.transformer import Transformer
from placeprobe.workflow.grid import ProtocolGrid, under_key


@dataclass(frozen=True)
class Speakers:
    models: list[ComparedModel]
    refused: list[tuple[str, str]]  # the label of each that was refused at once, and why

    @property
    def labels(self) -> dict[str, str]:
        return {each.model.name: each.model.label for each in self.models}

    def left_out(self, pieces: dict[str, Recipe]) -> list[Block]:
        """`pieces` has one of each model's, which says if it turned out to predict no words."""
        rows = [list(each) for each in self.refused]
        for each in self.models:
            piece = pieces.get(each.model.name)
            why = piece.record().get("why") if piece else each.tried and each.tried.error()
            if why:
                rows.append([each.model.label, why])
        table = Table("left-out-models", "", ["Model", "Why"], rows, labels=2)
        return [Heading("Models left out"), table] if rows else []


class SpeakerGrid(ProtocolGrid):
    @property
    @abstractmethod
    def named(self) -> list[str]:
        """The models that the config gives the study."""

    @property
    def model_names(self) -> list[str]:
        with under_key(f"{self.name}.models"):
            return [
                name for name in self.named if not self.config.model(name).why_predicts_no_words
            ]

    def speakers(self) -> Speakers:
        models = [self.config.model(name) for name in self.named]
        return Speakers(
            self.compared_models(),
            [(m.label, m.why_predicts_no_words) for m in models if m.why_predicts_no_words],
        )

    def language_model(self, name: str, **changes: bool) -> LanguageModel:
        model = self.config.model(name)
        weights = self.stages.fetch(model)
        assert weights and isinstance(model.source, Transformer)
        source = model.source.model_copy(update={"store": "float32", **changes})
        return LanguageModel(weights, source, self.config.device, self.config.gpu_gb)
