"""Standardising features by the training rows alone."""

from collections.abc import Callable

import numpy as np

from placeprobe.arrays import Floats


def standardiser(train: Floats) -> Callable[[Floats], Floats]:
    """A function that scales [..., width] to float64. A constant feature is only centred."""
    mean, spread = train.mean(axis=0, dtype=np.float64), train.std(axis=0, dtype=np.float64)
    scale = 1 / np.where(spread > 1e-10 * np.abs(mean), spread, 1)

    def standardise(x: Floats) -> Floats:
        centred = x - mean
        centred *= scale
        return centred

    return standardise
