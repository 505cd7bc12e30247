"""Metrics that are reported in addition to a task's main score."""

import numpy as np

from placeprobe.arrays import Floats, slices
from placeprobe.probing.chance import stream

#: The column headings of these metrics in tables. Any other metric is headed by its name.
TITLES = {"median_km": "Median km", "r2": "Pooled R²", "proximity": "Proximity error"}
#: Above `EXACT_UP_TO` places, the proximity error is averaged over a sample of `SAMPLE` places.
#: Each sampled place is still compared with all the others.
EXACT_UP_TO, SAMPLE = 10_000, 4000


def r2(truth: Floats, predicted: Floats) -> float:
    """Return the fraction of variance explained, pooled over the k columns of arrays [n, k]."""
    # Constant targets are detected by their range, as rounding can make their variance nonzero.
    if not np.ptp(truth, axis=0).any():
        return float("nan")
    return float(1 - ((truth - predicted) ** 2).sum() / ((truth - truth.mean(axis=0)) ** 2).sum())


def proximity_error(truth: Floats, predicted: Floats) -> float:
    """Return the mean fraction of other places whose prediction is nearer a place than its own.

    The metric is from Gurnee and Tegmark (2023). 0 is perfect, and a tie counts as half. Distances
    between the rows of the arrays [n, k] are Euclidean, which ranks unit vectors in the same order
    as great-circle distance does.
    """
    count = len(truth)
    if count < 2:
        return float("nan")
    sampled = np.arange(count)
    if count > EXACT_UP_TO:
        sampled = stream("proximity").choice(count, SAMPLE, replace=False)
    half_norms, columns = (predicted**2).sum(axis=1) / 2, np.ascontiguousarray(predicted.T)
    nearer = 0.0
    for part in slices(len(sampled), max(1, 2**17 // count)):  # Each chunk fits in the CPU's cache.
        rows = sampled[part]
        nearness = truth[rows] @ columns
        nearness -= half_norms
        own = nearness[np.arange(len(rows)), rows, None]
        ahead, not_behind = (np.count_nonzero(nearness > own + tie) for tie in (1e-12, -1e-12))
        nearer += (ahead + not_behind - len(own)) / 2
    return nearer / (len(sampled) * (count - 1))
