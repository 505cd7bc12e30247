"""The keys under `nplm`."""

from typing import Self

from pydantic import PositiveInt, model_validator

from placeprobe.settings import Section, Seed, Some, Text, require_known
from placeprobe.toy.settings import ToyModel


class Experiment(ToyModel):
    corpus: Text
    heldout: Text | None = None
    lowercase: bool = False
    min_count: PositiveInt = 1
    pairs: list[tuple[Text, Text]] | None = None
    steps: PositiveInt = 1000
    seeds: Some[Seed] = list(range(10))
    copy_examples: PositiveInt = 1
    repeat_text: PositiveInt = 1


class NplmSettings(Section):
    experiments: dict[str, Experiment] = {}
    only: Some[Text] | None = None
    seeds_per_job: PositiveInt = 10

    @model_validator(mode="after")
    def _known_experiments(self) -> Self:
        require_known(self.only or (), list(self.experiments), "only")
        return self
