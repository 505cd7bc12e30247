"""The recipes of asking."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from placeprobe.asking.answers import answers_by_form, scoring_version
from placeprobe.cost import FLOPS, SCIKIT_LEARN, Cost
from placeprobe.pieces.inputs import Fetch
from placeprobe.pieces.recipe import DIGESTED_AS, Needs, Recipe
from placeprobe.pieces.vectors import VECTOR_CODE
from placeprobe.text import slug
from placeprobe.vectors.transformer import Transformer

if TYPE_CHECKING:
    from placeprobe.models.scorers import AnswerScorer

ASKING_CODE = (*VECTOR_CODE, "probing", "asking")


@dataclass(frozen=True)
class LanguageModel:
    """A model that is run with its head."""

    weights: Fetch
    source: Transformer
    device: str = field(compare=False)
    gpu_gb: float = field(compare=False)

    @contextmanager
    def load_scorer(self) -> Iterator["AnswerScorer"]:
        with (
            self.weights.reading(self.source) as (source, path),
            source.load_scorer(path, self.device) as scorer,
        ):
            yield scorer

    def needs(self, statements: float, besides: Cost) -> Needs:
        """To read so many whole statements. A batch's logits are held twice."""
        sizes = self.weights.sizes()
        gpus = sizes.gpus(self.source.dtype, self.gpu_gb) if self.device == "cuda" else 0
        head = Cost(600e6, 20 * statements * sizes.width * 30_000 / FLOPS)
        return Needs(sizes.cost(self.source, 13 * statements) + head + besides, gpus, small=False)


def wording_name(template: str) -> str:
    return slug(template.replace("{name}", "").replace("{answer}", "").lower()[:40])


@dataclass(frozen=True)
class Answers(Recipe):
    """What a model says of a shard of names in one wording. The empty name asks without one."""

    rule, folder, packages = "ask_model", "answers", ASKING_CODE

    language_model: LanguageModel = field(metadata={DIGESTED_AS: "voice"})
    dataset: str  # for the path
    template: str
    names: list[str]
    forms: dict[str, list[str]]
    barred: dict[str, str]

    @property
    def name(self) -> str:
        return f"{self.language_model.weights.name}/{self.dataset}/{wording_name(self.template)}"

    @property
    def version(self) -> int:  # type: ignore[override]
        return scoring_version(self.template, answers_by_form(self.forms))

    @property
    def needs(self) -> Needs:
        """A masked model reads a statement once for each length of answer, and a few times more."""
        count, answers = len(self.names), len(self.forms)
        passes = 3 if self.language_model.weights.sizes().is_causal else min(9, 2 + answers / 5)
        texts = Cost(400 * min(count, 1024) * answers, count * answers / 10_000)
        return self.language_model.needs(count * passes, texts)


@dataclass(frozen=True)
class SpellingAnswers(Recipe):
    """What a classifier of spelling answers, for each place from the other folds' places."""

    rule, folder, packages = "ask_spelling", "spelt", ASKING_CODE

    dataset: str  # for the path
    names: list[str]
    truths: list[list[str]]
    folds: int
    seed: int

    @property
    def name(self) -> str:
        return self.dataset

    @property
    def needs(self) -> Needs:
        cells = len(self.names) * len({answer for own in self.truths for answer in own})
        return Needs(SCIKIT_LEARN + Cost(300e6 + 100 * cells, self.folds * cells / 400_000))
