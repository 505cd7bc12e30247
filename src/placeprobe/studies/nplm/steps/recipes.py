"""The recipe of the toy study."""

from dataclasses import dataclass, field
from pathlib import Path

from placeprobe.cost import TORCH, Cost
from placeprobe.pieces.recipe import Needs, Recipe
from placeprobe.studies.nplm.settings import Experiment
from placeprobe.text import slug


@dataclass(frozen=True)
class Training(Recipe):
    """One experiment with a block of seeds, which are trained together."""

    rule, folder, suffixes = "nplm_train", "nplm", (".npy", ".json")
    packages = (".", "pieces", "toy", "studies/nplm/steps")

    experiment: Experiment
    texts: list[str]  # their digests
    words: int = field(compare=False)

    @property
    def name(self) -> str:
        return f"{slug(Path(self.experiment.corpus).stem)}/seed{self.experiment.seeds[0]}"

    @property
    def needs(self) -> Needs:
        logits = len(self.experiment.seeds) * max(self.experiment.batch_size, 512) * self.words
        return Needs(TORCH + Cost(20 * logits, logits * self.experiment.steps / 8e7))

    def check_memory(self) -> None:
        self.experiment.check_memory(self.words, len(self.experiment.seeds))
