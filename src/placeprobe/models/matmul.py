"""Fast float32 matrix products on the CPU.

torch multiplies with MKL, which leaves the widest vector units of AMD processors idle. The
oneDNN kernels that torch also carries use them, and differ only in rounding.
"""

from functools import partial

import torch
from torch import Tensor


def has_onednn(tensor: Tensor) -> bool:
    return (
        tensor.device.type == "cpu"
        and tensor.dtype == torch.float32
        and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
        and hasattr(torch.ops.mkldnn, "_linear_pointwise")
    )


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`x @ weight.T + bias` through oneDNN, without gradients."""
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


def speed_up(layer: torch.nn.Module, weight: Tensor, bias: Tensor | None) -> None:
    """Make a linear layer call oneDNN, for inference. `weight` is [out, in].

    The layer keeps its class and parameters, which some models read directly.
    """
    layer.forward = partial(linear, weight=weight.detach().contiguous(), bias=bias)
