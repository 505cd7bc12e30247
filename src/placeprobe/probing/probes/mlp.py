"""What the two MLP back ends share: scikit-learn's recipe, and the seed of each fit's weights."""

from dataclasses import dataclass

from placeprobe.probing.chance import stream


@dataclass(frozen=True)
class Recipe:
    """One hidden layer of rectified units, trained with Adam on shuffled batches."""

    hidden_units: int
    max_epochs: int
    learning_rate: float
    l2: float
    batch_size: int
    tolerance: float
    patience: int  # Training stops after more epochs than this with no gain above `tolerance`.


def weight_seed(seed: int, permutation: int, fold: int) -> int:
    return int(stream("weights", seed, permutation, fold).integers(2**32))
