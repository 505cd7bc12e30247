"""Scores beside a task's main one."""

import numpy as np

from placeprobe.arrays import Floats

#: How tables head these. Any other metric is headed by its name.
TITLES = {"median_km": "Median km", "r2": "Pooled R²", "proximity": "Proximity error"}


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
    half_norms = (predicted**2).sum(axis=1) / 2
    nearer = 0.0
    for start in range(0, count, 32):
        nearness = truth[start : start + 32] @ predicted.T - half_norms
        own = nearness.diagonal(start)[:, None]
        ahead, not_behind = (np.count_nonzero(nearness > own + tie) for tie in (1e-12, -1e-12))
        nearer += (ahead + not_behind - len(own)) / 2
    return nearer / (count * (count - 1))
