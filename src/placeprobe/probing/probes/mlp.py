"""scikit-learn's MLP, with two back ends that draw the same initial weights."""

from collections.abc import Iterable
from typing import Annotated, Any, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from placeprobe.cost import RATE, TORCH, Cost
from placeprobe.memory import require_memory
from placeprobe.probing.chance import stream
from placeprobe.probing.probes.probe import Block, Fitted, Fold, Probe, Size
from placeprobe.settings import KeyProblem, Products, one_of


class Mlp(Probe):
    """One hidden layer of rectified units, trained with Adam on shuffled batches."""

    title = "MLP"
    meaning = "a small neural network"
    slow = True

    backend: Annotated[str, one_of(["torch", "sklearn"])] = "torch"
    hidden_units: PositiveInt = 100
    max_epochs: PositiveInt = 2000
    learning_rate: PositiveFloat = 1e-3
    l2: NonNegativeFloat = 1e-4
    batch_size: PositiveInt = 200
    tolerance: NonNegativeFloat = 1e-4
    patience: PositiveInt = 10  # It stops after more epochs than this with no gain in the loss.
    products: Products = Field(default="float32", exclude_if=lambda name: name == "float32")
    permutations_per_job: PositiveInt = Field(default=5, exclude=True)

    @model_validator(mode="before")
    @classmethod
    def _has_no_removed_key(cls, values: Any) -> Any:
        """The nearest key is `permutations_per_job`, but setting that would refit every MLP."""
        if isinstance(values, dict) and "permutations_per_gpu_job" in values:
            raise KeyProblem("this key is no longer used. Delete it.", "permutations_per_gpu_job")
        return values

    @model_validator(mode="after")
    def _torch_narrows(self) -> Self:
        if self.backend != "torch" and self.products != "float32":
            raise KeyProblem("only `backend: torch` has other products. Remove it.", "products")
        return self

    @property
    def uses_gpu(self) -> bool:
        return self.backend == "torch"

    def require_room(self, rows: int, width: int, fits: int) -> None:
        require_memory(
            self.network_bytes(rows, width, fits), f"hidden_units: {self.hidden_units:,}"
        )

    def network_bytes(self, rows: int, width: int, fits: int) -> int:
        """A unit has weights with their gradients and moments, and its part of a batch."""
        unit = 24 * width + 12 * min(rows, self.batch_size)
        return (fits if self.backend == "torch" else 1) * self.hidden_units * unit

    def cost_of(self, size: Size) -> Cost:
        """It holds all its folds, twice on the way to a GPU. The time is that of every epoch."""
        networks = self.network_bytes(size.rows, size.width, size.fits) * size.folds
        predicting = size.rows * size.fits * self.hidden_units
        epoch = 5 * size.cells * size.fits * self.hidden_units / RATE + size.rows / 500_000
        memory = 10 * size.cells * size.folds + 2 * (networks + predicting)
        return TORCH + Cost(memory, size.folds * self.max_epochs * epoch)

    def fit(self, folds: Iterable[Fold], block: Block) -> list[Fitted]:
        if self.backend == "torch":
            from placeprobe.probing.probes.mlp_torch import fit
        else:
            from placeprobe.probing.probes.mlp_sklearn import fit
        return fit(self, folds, block)


def weight_seed(seed: int, permutation: int, fold: int) -> int:
    return int(stream("weights", seed, permutation, fold).integers(2**32))
