"""The recipes of the atlas study. Its checkpoints go through the ordinary stages."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from placeprobe.arrays import Mask
from placeprobe.cost import TORCH, TRANSFORMERS, Cost
from placeprobe.models.sizes import Sizes
from placeprobe.pieces.fits import Refit
from placeprobe.pieces.inputs import Fetch, Places, Weights
from placeprobe.pieces.recipe import Needs, Recipe
from placeprobe.pieces.vectors import VECTOR_CODE, Layers
from placeprobe.studies.atlas.settings import AtlasText, AtlasToy, FineTuning

GROUPS = ("mentioned", "unmentioned")
CODE = (*VECTOR_CODE, "places", "probing", "toy", "studies/atlas/steps")


@dataclass(frozen=True)
class Corpus(Recipe):
    """The atlas, and its control with the names shuffled."""

    rule, folder, name, packages = "atlas_corpus", "corpora", "atlas", CODE
    suffixes = (".real.txt", ".shuffled.txt", ".json")

    places: list[Places]
    writing: AtlasText
    content: str | None  # the digest of the user's own text
    text: str | None = field(compare=False)

    def mentions(self, places: pd.DataFrame) -> Mask:
        """Return for each place whether the atlas names it."""
        return places["name"].isin(self.record()["mentioned"]).to_numpy()

    def read(self, variant: str) -> str:
        return Path(self.path(f".{variant}.txt")).read_text(encoding="utf-8")


@dataclass(frozen=True)
class Trained(Weights):
    """A folder of checkpoints, and the training's record."""

    suffixes, packages = ("", ".json"), CODE

    corpus: Corpus
    variant: str  # "real" or "shuffled"


@dataclass(frozen=True)
class Finetuned(Trained):
    rule, folder = "atlas_finetune", "finetuned"

    base: Fetch
    tuning: FineTuning
    trust_remote_code: bool
    device: str = field(compare=False)

    @property
    def name(self) -> str:
        return f"{self.base.name}/{self.variant}"

    @property
    def needs(self) -> Needs:
        weights = self.sizes().weights("float32")
        cost = TRANSFORMERS + Cost(500e6 + 5 * weights, self.tuning.checkpoints[-1] * weights / 1e8)
        return Needs(cost, int(self.device == "cuda"), small=False)

    def sizes(self) -> Sizes:
        return replace(self.base.sizes(), stored_bytes=4, is_adapted=False)

    def location(self, step: int | None) -> str:
        return f"{self.path('')}/checkpoint-{step}"


@dataclass(frozen=True)
class Toy(Trained):
    rule, folder = "atlas_toy", "toys"

    settings: AtlasToy  # with one seed

    @property
    def name(self) -> str:
        return f"{self.variant}-seed{self.settings.seeds[0]}"

    @property
    def needs(self) -> Needs:
        return Needs(TORCH + Cost(400e6, self.settings.checkpoints[-1] / 80))

    def location(self, step: int | None) -> str:
        return f"{self.path('')}/checkpoint-{step}.txt"

    def check_memory(self) -> None:
        self.settings.check_memory(sum(places.count for places in self.corpus.places), seeds=1)


@dataclass(frozen=True)
class Drift(Recipe):
    """How far each layer's vectors have moved."""

    rule, folder, packages = "atlas_drift", "drift", CODE

    before: Layers
    after: Layers
    places: Places
    corpus: Corpus

    @property
    def name(self) -> str:
        return self.after.subject

    @property
    def needs(self) -> Needs:
        layers, names, width = self.after.shape
        return Needs(self.after.averaging(1) + Cost(32 * names * width, layers))


@dataclass(frozen=True)
class WithinGroups(Refit):
    """A separate probe for the mentioned and for the unmentioned places.

    With one probe for both groups, a gain in one could look like a loss in the other.
    """

    rule, folder, packages = "atlas_groups", "groups", CODE

    corpus: Corpus
