"""Linear algebra that is written once, and runs on numpy's arrays or on a GPU's."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from placeprobe.arrays import Floats


class Algebra:
    def put(self, array: Floats) -> Any:
        return array

    def get(self, array: Any) -> Floats:
        return array

    def eigh(self, symmetric: Any) -> tuple[Any, Any]:
        """Ascending eigenvalues and their vectors. The matrix may be overwritten."""
        if symmetric.dtype == float:
            return np.linalg.eigh(symmetric)
        from scipy.linalg import eigh  # numpy's works in float64, whatever it is given.

        return eigh(symmetric.T, overwrite_a=True, check_finite=False, driver="evd")


@dataclass(frozen=True)
class Torch(Algebra):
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
    """With a lease of so many bytes, if the device is a GPU."""
    if device == "cpu":
        yield Algebra()
        return
    from placeprobe.models.devices import leased

    with leased(device, memory) as (gpu,):
        yield Torch(gpu)
