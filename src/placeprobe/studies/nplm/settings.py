"""The keys under `nplm`."""

from typing import Annotated, Self

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from placeprobe.memory import require_memory
from placeprobe.settings import Section, Seed, Some, Text, one_of, require_known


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

    def require_room(self, words: int, seeds: int) -> None:
        """For the parameters with their gradients, and the states of a few hundred examples."""
        width, hidden = self.context_length * self.embedding_size, self.hidden_units
        parameters = words * (self.embedding_size + hidden + width) + width * hidden
        sizes = f"embedding_size: {self.embedding_size:,} and hidden_units: {hidden:,}"
        size = seeds * (12 * parameters + 12 * 256 * (width + hidden + words))
        require_memory(size, f"A toy model of {words:,} words with {sizes}")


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
