"""scikit-learn's MLP, with two back ends that draw the same initial weights."""

from collections.abc import Iterable
from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from placeprobe.memory import require_memory
from placeprobe.probing.chance import stream
from placeprobe.probing.probes.probe import Block, Fitted, Fold, Probe
from placeprobe.settings import one_of


class Mlp(Probe):
    """One hidden layer of rectified units, trained with Adam on shuffled batches."""

    title = "MLP"
    slow = True

    backend: Annotated[str, one_of(["torch", "sklearn"])] = "torch"
    hidden_units: PositiveInt = 100
    max_epochs: PositiveInt = 2000
    learning_rate: PositiveFloat = 1e-3
    l2: NonNegativeFloat = 1e-4
    batch_size: PositiveInt = 200
    tolerance: NonNegativeFloat = 1e-4
    patience: PositiveInt = 10  # It stops after more epochs than this with no gain in the loss.
    permutations_per_job: PositiveInt = Field(default=5, exclude=True)
    #: Only says where format version 1 stored a GPU's fits.
    permutations_per_gpu_job: PositiveInt | None = Field(default=None, exclude=True)

    @property
    def uses_gpu(self) -> bool:
        return self.backend == "torch"

    def require_room(self, rows: int, width: int, fits: int) -> None:
        """A unit has weights with their gradients and moments, and its part of a batch."""
        unit = 24 * width + 12 * min(rows, self.batch_size)
        at_once = fits if self.backend == "torch" else 1
        require_memory(at_once * self.hidden_units * unit, f"hidden_units: {self.hidden_units:,}")

    def fit(self, folds: Iterable[Fold], block: Block) -> list[Fitted]:
        if self.backend == "torch":
            from placeprobe.probing.probes.mlp_torch import fit
        else:
            from placeprobe.probing.probes.mlp_sklearn import fit
        return fit(self, folds, block)


def weight_seed(seed: int, permutation: int, fold: int) -> int:
    return int(stream("weights", seed, permutation, fold).integers(2**32))
