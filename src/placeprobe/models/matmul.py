"""Fast matrix products.

torch multiplies with MKL, which leaves the widest vector units of AMD processors idle. The
oneDNN kernels that torch also carries use them, and differ only in rounding.
"""

from functools import cache, partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


def has_onednn(tensor: Tensor) -> bool:
    return (
        tensor.device.type == "cpu"
        and tensor.dtype == torch.float32
        and torch.backends.cpu.get_cpu_capability() == "AVX512"
        and hasattr(torch.ops.mkldnn, "_linear_pointwise")
    )


@cache
def has_bfloat16(device: torch.device) -> bool:
    """Whether it has units for such products."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    units = torch.cpu.get_capabilities()
    return device.type == "cpu" and bool(units.get("avx512_bf16") or units.get("amx_bf16"))


def narrows_products(products: str, device: torch.device) -> bool:
    """Whether that setting takes effect. Without such units, it would only be slower."""
    return products == "bfloat16" and has_bfloat16(device)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`x @ weight.T + bias`, without gradients."""
    if has_onednn(weight):
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
    has_units = weight.dtype == torch.bfloat16 and has_bfloat16(weight.device)
    if weight.is_cpu and weight.itemsize == 2 and not has_units:
        # As such units do, this sums in float32. torch's own way is seven times as slow.
        return linear(x.float(), weight.float(), None if bias is None else bias.float()).to(x.dtype)
    return functional.linear(x, weight, bias)


def speed_up(model: torch.nn.Module, narrow: bool) -> None:
    """Make a model's linear layers call `linear`, for inference, and if `narrow` in bfloat16.

    The layers keep their classes and parameters, which some models read directly.
    """
    from transformers.pytorch_utils import Conv1D

    layers: list[Any] = [
        each for each in model.modules() if type(each) in (torch.nn.Linear, Conv1D)
    ]
    for layer in layers:
        weight = layer.weight.data
        if type(layer) is Conv1D:  # Its weight is [in, out].
            weight = weight.T.contiguous() if has_onednn(weight) else weight.T
            layer.weight.data = weight.T
        if narrow and weight.dtype == torch.float32:
            layer.forward = partial(_narrowly, weight.bfloat16().contiguous(), layer.bias)
        elif weight.is_cpu:
            layer.forward = partial(linear, weight=weight, bias=layer.bias)


def _narrowly(weight: Tensor, bias: Tensor | None, x: Tensor) -> Tensor:
    """Only the product is rounded. What the layers add up stays in float32."""
    product = linear(x.bfloat16(), weight).float()
    return product if bias is None else product.add_(bias)
