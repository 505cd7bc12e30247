"""Type aliases and small helpers for arrays. Each function's docstring gives its arrays' shapes."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from placeprobe.errors import ConfigError

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def shaped(value: ArrayLike, shape: tuple[int, ...], giver: str) -> Floats:
    """Return `value` as floats of the given shape, or raise an error that names `giver`.

    `giver` is the method that returned the value, which a user may have written. A flat array is
    accepted where a single column is expected.
    """
    array = np.asarray(value, float)
    if array.shape != shape and (*array.shape, 1) != shape:
        raise ConfigError(f"{giver} gave an array of shape {array.shape}. It must return {shape}.")
    return array.reshape(shape)


def slices(count: int, size: int) -> list[slice]:
    """Return slices that cut `count` items into consecutive chunks of at most `size` items."""
    return [slice(start, start + size) for start in range(0, count, size)]


def is_sparse(array: Any) -> bool:
    """Return whether `array` is a scipy sparse matrix, like the spelling baseline's features."""
    return not isinstance(array, np.ndarray)
