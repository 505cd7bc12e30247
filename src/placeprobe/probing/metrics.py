"""Scores beside a task's main one."""

import numpy as np

from placeprobe.arrays import Floats, slices
from placeprobe.probing.chance import stream

#: How tables head these. Any other metric is headed by its name.
TITLES = {"median_km": "Median km", "r2": "Pooled R²", "proximity": "Proximity error"}
#: With more places, proximity error is the mean over a sample, each against all the others.
EXACT_UP_TO, SAMPLE = 10_000, 4000


def r2(truth: Floats, predicted: Floats) -> float:
    """The share of variance explained, over all the dimensions of [n, k] together."""
    if not np.ptp(truth, axis=0).any():  # Rounding would leave their mean a spread of its own.
        return float("nan")
    return float(1 - ((truth - predicted) ** 2).sum() / ((truth - truth.mean(axis=0)) ** 2).sum())


def proximity_error(truth: Floats, predicted: Floats) -> float:
    """The share of other places whose prediction is nearer to a place than its own is.

    After Gurnee and Tegmark (2023): 0 is perfect. A tie counts as half.
    Nearness is Euclidean in [n, k], which orders unit vectors as great circles do.
    """
    count = len(truth)
    if count < 2:
        return float("nan")
    asked = np.arange(count)
    if count > EXACT_UP_TO:
        asked = stream("proximity").choice(count, SAMPLE, replace=False)
    half_norms, columns = (predicted**2).sum(axis=1) / 2, np.ascontiguousarray(predicted.T)
    nearer = 0.0
    for part in slices(len(asked), max(1, 2**17 // count)):  # It stays in the processor's cache.
        rows = asked[part]
        nearness = truth[rows] @ columns
        nearness -= half_norms
        own = nearness[np.arange(len(rows)), rows, None]
        ahead, not_behind = (np.count_nonzero(nearness > own + tie) for tie in (1e-12, -1e-12))
        nearer += (ahead + not_behind - len(own)) / 2
    return nearer / (len(asked) * (count - 1))
