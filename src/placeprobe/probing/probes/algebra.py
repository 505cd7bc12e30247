"""A small interface that lets the same linear algebra run on numpy arrays or on a GPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from placeprobe.arrays import Floats


class Algebra:
    """The numpy back end. `put` moves an array to the back end, and `get` moves it to numpy."""

    def put(self, array: Floats) -> Any:
        return array

    def get(self, array: Any) -> Floats:
        return array

    def eigh(self, symmetric: Any) -> tuple[Any, Any]:
        """Return the ascending eigenvalues and their eigenvectors. May overwrite the matrix."""
        if symmetric.dtype == float:
            return np.linalg.eigh(symmetric)
        from scipy.linalg import eigh  # numpy would convert the matrix to float64.

        return eigh(symmetric.T, overwrite_a=True, check_finite=False, driver="evd")


@dataclass(frozen=True)
class Torch(Algebra):
    """The torch back end, on the given device."""

    device: Any

    def put(self, array: Floats) -> Any:
        import torch

        return torch.as_tensor(array, device=self.device)

    def get(self, array: Any) -> Floats:
        return array.cpu().numpy()

    def eigh(self, symmetric: Any) -> tuple[Any, Any]:
        import torch

        return torch.linalg.eigh(symmetric)


@contextmanager
def algebra_on(device: str, memory: float) -> Iterator[Algebra]:
    """Yield the back end for a device. On a GPU, `memory` bytes are reserved for the block."""
    if device == "cpu":
        yield Algebra()
        return
    from placeprobe.models.devices import reserve_devices

    with reserve_devices(device, memory) as (gpu,):
        yield Torch(gpu)
