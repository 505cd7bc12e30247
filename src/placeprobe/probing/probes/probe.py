"""What every probe takes and gives."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from placeprobe.arrays import Floats, Ints, Mask


@dataclass(frozen=True)
class Fold:
    """One training set, with the targets of a block of permutations. It has no test targets."""

    number: int
    train: Floats  # [n, features]
    targets: Floats  # [permutations, n, k]
    test: Floats  # [m, features]


@dataclass(frozen=True)
class Block:
    """What the folds of one job share."""

    seed: int
    permutations: Sequence[int]
    classifies: bool = False
    device: str = "cpu"


@dataclass(frozen=True)
class Fitted:
    predictions: Floats  # [permutations, m, k]; probabilities if the task classifies
    iterations: Ints  # [permutations]
    at_limit: Mask  # [permutations]: the fit ran out of iterations


class Probe(Protocol):
    def fit(self, folds: Iterable[Fold], block: Block) -> list[Fitted]:
        """Fit every permutation on every fold, and predict that fold's test rows."""
