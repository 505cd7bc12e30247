"""Standardising, centring and weighing, by the training rows alone."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from placeprobe.arrays import Floats, Ints, Mask


def standardiser(train: Floats) -> Callable[[Floats], Floats]:
    """A function that scales [..., width] to float64. A constant feature is only centred."""
    mean, spread = train.mean(axis=0, dtype=np.float64), train.std(axis=0, dtype=np.float64)
    scale = 1 / np.where(spread > 1e-10 * np.abs(mean), spread, 1)

    def standardise(x: Floats) -> Floats:
        centred = x - mean
        centred *= scale
        return centred

    return standardise


def group_means(values: Floats, groups: Ints, train: Mask) -> Floats:
    """For each row of [n, k], the mean of its group's training rows, or 0 if there are none."""
    means = pd.DataFrame(values[train].astype(float)).groupby(groups[train]).mean()
    return means.reindex(groups, fill_value=0.0).to_numpy()


def balancing(classes: Ints) -> Floats:
    """Weights with a mean of 1, under which every class weighs the same."""
    weights = 1 / np.bincount(classes)[classes]
    return weights / weights.mean()
