"""The recipes of the atlas study. Its checkpoints go through the ordinary stages."""

import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path

from placeprobe.arrays import Mask
from placeprobe.checksums import digest
from placeprobe.cost import TORCH, TRANSFORMERS, Cost
from placeprobe.errors import InputChanged
from placeprobe.files import write_json
from placeprobe.models.sizes import Sizes
from placeprobe.pieces.fits import Refit
from placeprobe.pieces.inputs import Fetch, Places, Weights
from placeprobe.pieces.recipe import Needs, Recipe, require_unchanged
from placeprobe.pieces.vectors import VECTOR_CODE, Layers
from placeprobe.studies.atlas.settings import AtlasToy, Tuning, Writing
from placeprobe.studies.atlas.steps.corpus import make_corpora
from placeprobe.studies.atlas.steps.drift import drift
from placeprobe.studies.nplm.steps.corpus import read_text
from placeprobe.vectors.transformer import Transformer

GROUPS = ("mentioned", "unmentioned")
CODE = (*VECTOR_CODE, "places", "probing", "studies/nplm/steps", "studies/atlas/steps")


@dataclass(frozen=True)
class Corpus(Recipe):
    """The atlas, and its control with the names shuffled."""

    folder, name, packages = "corpora", "atlas", CODE
    suffixes = (".real.txt", ".shuffled.txt", ".json")

    places: list[Places]
    writing: Writing
    content: str | None  # the digest of the user's own text
    text: str | None = field(compare=False)

    def make(self) -> None:
        text = read_text(self.text) if self.text else None
        require_unchanged(self.text, self.content, None if text is None else digest(text))
        corpora = make_corpora([piece.table() for piece in self.places], text, self.writing)
        corpora.save(*map(self.path, self.suffixes))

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
    folder = "finetuned"

    base: Fetch
    tuning: Tuning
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

    def make(self) -> None:
        from placeprobe.studies.atlas.steps.finetune import finetune

        reader = Transformer(trust_remote_code=self.trust_remote_code)
        lines = self.corpus.read(self.variant).splitlines()
        unfinished = Path(self.path(".partial"))  # No output, so that it outlives a crash.
        try:
            with self.base.reading(reader) as (source, path):
                record = finetune(source.open(path), lines, unfinished, self.tuning, self.device)
        except InputChanged:  # Its checkpoints may come from other weights than the planned ones.
            shutil.rmtree(unfinished, ignore_errors=True)
            raise
        write_json(self.path(), record)
        unfinished.rename(self.path(""))


@dataclass(frozen=True)
class Toy(Trained):
    folder = "toys"

    settings: AtlasToy  # with one seed

    @property
    def name(self) -> str:
        return f"{self.variant}-seed{self.settings.seeds[0]}"

    @property
    def needs(self) -> Needs:
        return Needs(TORCH + Cost(400e6, self.settings.checkpoints[-1] / 80))

    def location(self, step: int | None) -> str:
        return f"{self.path('')}/checkpoint-{step}.txt"

    def require_room(self) -> None:
        self.settings.require_room(sum(places.count for places in self.corpus.places), seeds=1)

    def make(self) -> None:
        from placeprobe.studies.atlas.steps.toy import train_toy

        text, names = self.corpus.read(self.variant), self.corpus.record()["mentioned"]
        write_json(self.path(), train_toy(text, names, self.settings, Path(self.path(""))))


@dataclass(frozen=True)
class Drift(Recipe):
    """How far each layer's vectors have moved."""

    folder, packages = "drift", CODE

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

    def make(self) -> None:
        names, mentioned = self.places.table()["name"], self.corpus.record()["mentioned"]
        write_json(self.path(), drift(self.before.paths(), self.after.paths(), names, mentioned))


@dataclass(frozen=True)
class WithinGroups(Refit):
    """One probe for both groups would let a gain in one pass for a loss in the other."""

    folder, packages = "groups", CODE

    corpus: Corpus

    def subsets(self, covered: Mask) -> dict[str, Mask]:
        named = self.places.table()["name"].isin(self.corpus.record()["mentioned"]).to_numpy()
        return dict(zip(GROUPS, (named, ~named), strict=True))
