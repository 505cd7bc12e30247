"""Seeded random numbers. Each purpose has its own stream, so one draw never affects another."""

import zlib

import numpy as np

from placeprobe.arrays import Ints, Mask


def stream(purpose: str, *numbers: int) -> np.random.Generator:
    """Return a random generator seeded by a purpose and by numbers such as the seed and fold."""
    return np.random.default_rng([zlib.crc32(purpose.encode()), *numbers])


def control_order(usable: Mask, seed: int, permutation: int, strata: Ints | None = None) -> Ints:
    """Return the permutation of the usable examples' targets that makes a control task.

    Permutation number 0 is the identity, which gives the real task. With `strata`, targets are only
    permuted within each stratum.

    Random keys are drawn for all examples, so that models that cover the same places get the same
    control task. Only the usable examples are permuted. Otherwise a model that covers only large
    cities would be compared with a control task on the populations of small ones.
    """
    if permutation == 0:
        return np.arange(usable.sum())
    keys = stream("control", seed, permutation).random(len(usable))[usable]
    if strata is None:
        return np.argsort(keys)
    order = np.empty(len(keys), int)
    order[np.argsort(strata[usable], kind="stable")] = np.lexsort((keys, strata[usable]))
    return order
