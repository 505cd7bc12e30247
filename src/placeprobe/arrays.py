"""Names for array types, and a check of shapes. Docstrings give the shapes."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from placeprobe.errors import ConfigError

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def shaped(value: ArrayLike, shape: tuple[int, ...], giver: str) -> Floats:
    """What a method gave, as floats of that shape. A single column may come as a flat array."""
    array = np.asarray(value, float)
    if array.shape != shape and (*array.shape, 1) != shape:
        raise ConfigError(f"{giver} gave an array of shape {array.shape}. Make it give {shape}.")
    return array.reshape(shape)


def slices(count: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]


def is_sparse(array: Any) -> bool:
    """Whether it is one of scipy's matrices, as the spelling baseline's features are."""
    return not isinstance(array, np.ndarray)
