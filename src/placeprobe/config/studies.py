"""The settings of the strict protocol and of the two training studies."""

from typing import Annotated, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from placeprobe.config.catalogs import LogisticEntry, RidgeEntry
from placeprobe.config.fields import Choices, Folds, KeyProblem, Section, Seed, Some, Text, one_of
from placeprobe.errors import suggest
from placeprobe.probing import PROTOCOLS
from placeprobe.vectors import BASELINES


class Strict(Section):
    splits: Some[Annotated[str, one_of(PROTOCOLS["strict"].splits)]] = ["random", "country"]
    folds: Folds = 5
    baselines: Choices[Text] = list(BASELINES)
    layer_sweep: bool = True
    bootstrap: Annotated[int, Field(ge=20, le=100_000)] = 1000
    ridge: RidgeEntry = RidgeEntry()
    logistic: LogisticEntry = LogisticEntry()


class ToyModel(Section):
    embedding_size: PositiveInt = 5
    hidden_units: PositiveInt = 8
    context_length: PositiveInt = 2
    direct: bool = True
    weight_decay: NonNegativeFloat = 0.0
    rate: PositiveFloat = 0.1
    batch_size: PositiveInt = 1024
    optimizer: Annotated[str, one_of(["sgd", "adam"])] = "sgd"
    initial_scale: PositiveFloat = 1.0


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


class Nplm(Section):
    experiments: dict[str, Experiment] = {}
    only: Some[Text] | None = None
    seeds_per_job: PositiveInt = 10

    @model_validator(mode="after")
    def _known_experiments(self) -> Self:
        for name in self.only or ():
            if name not in self.experiments:
                raise KeyProblem(f"{name!r} is unknown. {suggest(name, self.experiments)}", "only")
        return self


class AtlasToy(ToyModel):
    embedding_size: PositiveInt = 32
    hidden_units: PositiveInt = 64
    context_length: PositiveInt = 6
    weight_decay: NonNegativeFloat = 1e-5
    rate: PositiveFloat = 3e-3
    batch_size: PositiveInt = 256
    optimizer: Annotated[str, one_of(["sgd", "adam"])] = "adam"
    initial_scale: PositiveFloat = 0.1
    checkpoints: Some[NonNegativeInt] = [0, 500, 2000, 8000]
    seeds: Some[Seed] = [0, 1, 2]


class Atlas(Section):
    models: Some[Text] = ["distilbert", "nplm"]
    datasets: Some[Text] = ["countries", "large-cities"]
    text: Text | None = None
    unmentioned: Annotated[float, Field(ge=0, lt=1)] = 0.2
    sentences: Annotated[int, Field(ge=1, le=5_000_000)] = 20_000
    seed: Seed = 0
    checkpoints: Some[NonNegativeInt] = [0, 50, 150, 300]
    batch_size: PositiveInt = 32
    learning_rate: PositiveFloat = 1e-4
    watch: Choices[Text] = ["France"]
    toy: AtlasToy = AtlasToy()
