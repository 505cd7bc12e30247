"""The keys under `atlas`."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Self

from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt, model_validator

from placeprobe.errors import ConfigError, suggest
from placeprobe.settings import Choices, KeyProblem, Section, Seed, Some, Text, one_of
from placeprobe.toy.settings import ToyModel


def _from_zero(steps: list[int]) -> list[int]:
    if not max(steps):
        raise ValueError("there is only step 0. Add a later one.")
    return sorted({0, *steps})


Steps = Annotated[Some[Annotated[int, Field(ge=0)]], AfterValidator(_from_zero)]


@dataclass(frozen=True)
class AtlasText:
    unmentioned: float
    sentences: int
    seed: int


@dataclass(frozen=True)
class FineTuning:
    checkpoints: list[int]
    batch_size: int
    learning_rate: float
    seed: int


class AtlasToy(ToyModel):
    embedding_size: PositiveInt = 32
    hidden_units: PositiveInt = 64
    context_length: PositiveInt = 6
    weight_decay: Annotated[float, Field(ge=0)] = 1e-5
    rate: PositiveFloat = 3e-3
    batch_size: PositiveInt = 256
    optimizer: Annotated[str, one_of(["sgd", "adam"])] = "adam"
    initial_scale: PositiveFloat = 0.1
    checkpoints: Steps = [0, 500, 2000, 8000]
    seeds: Some[Seed] = [0, 1, 2]


class AtlasSettings(Section):
    tasks: ClassVar[list[str]] = ["gps", "borders"]

    models: Some[Text] = ["distilbert", "nplm"]
    datasets: Some[Text] = ["countries", "large-cities"]
    text: Text | None = None
    unmentioned: Annotated[float, Field(ge=0, lt=1)] = 0.2
    sentences: Annotated[int, Field(ge=1, le=5_000_000)] = 20_000
    seed: Seed = 0
    seeds: Some[Seed] | None = None  # replaces `seed`; each gets its own atlas and training
    checkpoints: Steps = [0, 50, 150, 300]
    batch_size: PositiveInt = 32
    learning_rate: PositiveFloat = 1e-4
    watch: Choices[Text] = ["France"]
    toy: AtlasToy = AtlasToy()

    @model_validator(mode="after")
    def _one_way_to_seed(self) -> Self:
        if self.seeds and self.seed:
            raise KeyProblem("`seed` is set too. Keep one of the two.", "seeds")
        return self

    @property
    def all_seeds(self) -> list[int]:
        return self.seeds or [self.seed]

    def writing(self, seed: int) -> AtlasText:
        return AtlasText(self.unmentioned, self.sentences, seed)

    def tuning(self, seed: int) -> FineTuning:
        return FineTuning(self.checkpoints, self.batch_size, self.learning_rate, seed)

    def require_watched(self, names: set[str]) -> None:
        for name in self.watch:
            if name not in names:
                advice = suggest(name, sorted(names))
                raise ConfigError(f"atlas.watch: {name!r} is in none of the datasets. {advice}")
