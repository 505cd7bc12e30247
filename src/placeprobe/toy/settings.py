"""The sizes of the toy model, and how it is trained."""

from typing import Annotated

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from placeprobe.memory import require_memory
from placeprobe.settings import Section, one_of


class ToyModel(Section):
    """The settings that both studies of the toy model share."""

    embedding_size: PositiveInt = 5
    hidden_units: PositiveInt = 8
    context_length: PositiveInt = 2
    direct: bool = True  # whether the embeddings also feed the output directly, through W
    weight_decay: NonNegativeFloat = 0.0
    rate: PositiveFloat = 0.1
    batch_size: PositiveInt = 1024
    optimizer: Annotated[str, one_of(["sgd", "adam"])] = "sgd"
    initial_scale: PositiveFloat = 1.0

    def check_memory(self, words: int, seeds: int) -> None:
        """Raise `TooLarge` if this many seeds' models would not fit in memory.

        The estimate covers the parameters, their gradients, and the activations of 256 examples.
        """
        width, hidden = self.context_length * self.embedding_size, self.hidden_units
        parameters = words * (self.embedding_size + hidden + width) + width * hidden
        sizes = f"embedding_size: {self.embedding_size:,} and hidden_units: {hidden:,}"
        size = seeds * (12 * parameters + 12 * 256 * (width + hidden + words))
        require_memory(size, f"A toy model of {words:,} words with {sizes}")
