"""Every random draw. Each purpose has its own stream, so that no draw disturbs another."""

import zlib

import numpy as np

from placeprobe.arrays import Ints, Mask


def stream(purpose: str, *numbers: int) -> np.random.Generator:
    return np.random.default_rng([zlib.crc32(purpose.encode()), *numbers])


def control_order(usable: Mask, seed: int, permutation: int, strata: Ints | None = None) -> Ints:
    """Whose target each usable example gets. Permutation 0 is the real task.

    Keys are drawn for all examples, so that models with the same coverage meet the same control.
    Only the usable ones are permuted: otherwise a model that covers only large cities would be
    compared with a control on the populations of small ones. With `strata`, a target stays
    within its stratum.
    """
    if permutation == 0:
        return np.arange(usable.sum())
    keys = stream("control", seed, permutation).random(len(usable))[usable]
    if strata is None:
        return np.argsort(keys)
    order = np.empty(len(keys), int)
    order[np.argsort(strata[usable], kind="stable")] = np.lexsort((keys, strata[usable]))
    return order
