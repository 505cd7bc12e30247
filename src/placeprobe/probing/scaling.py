"""Standardising, centring and weighting, using statistics of the training set only."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike

from placeprobe.arrays import Floats, Ints, Mask, slices


def standardiser(train: Floats, dtype: DTypeLike = float) -> Callable[[Floats], Floats]:
    """Return a function that standardises arrays [..., width] by the mean and spread of `train`.

    A feature that is constant in `train` is only centred.
    """
    mean = train.mean(axis=0, dtype=np.float64)
    parts = (train[rows] - mean for rows in slices(len(train), 256))
    spread = np.sqrt(sum(np.einsum("ij,ij->j", part, part) for part in parts) / len(train))
    scale = 1 / np.where(spread > 1e-10 * np.abs(mean), spread, 1)

    def standardise(x: Floats) -> Floats:
        centred = np.subtract(x, mean, out=np.empty(x.shape, dtype))
        centred *= scale
        return centred

    return standardise


def group_means(values: Floats, groups: Ints, train: Mask) -> Floats:
    """Return the training mean of each row's group in `values` [n, k], or 0 if it has none."""
    means = pd.DataFrame(values[train].astype(float)).groupby(groups[train]).mean()
    return means.reindex(groups, fill_value=0.0).to_numpy()


def balanced_weights(classes: Ints) -> Floats:
    """Return example weights that give every class the same total weight, and average 1."""
    weights = 1 / np.bincount(classes)[classes]
    return weights / weights.mean()
