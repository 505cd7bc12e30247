"""Every random draw. Each purpose has its own stream, so that no draw disturbs another."""

import zlib

import numpy as np

from placeprobe.arrays import Ints, Mask


def stream(purpose: str, *numbers: int) -> np.random.Generator:
    return np.random.default_rng([zlib.crc32(purpose.encode()), *numbers])


def control_order(usable: Mask, seed: int, permutation: int) -> Ints:
    """Whose target each usable example gets. Permutation 0 is the real task.

    Keys are drawn for all examples, so that models with the same coverage meet the same control.
    Only the usable ones are permuted: otherwise a model that covers only large cities would be
    compared with a control on the populations of small ones.
    """
    if permutation == 0:
        return np.arange(usable.sum())
    return np.argsort(stream("control", seed, permutation).random(len(usable))[usable])
