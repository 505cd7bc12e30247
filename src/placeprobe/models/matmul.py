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

    def forward(layer: Any, x: Tensor) -> Tensor:
        weight = layer.weight.T if type(layer) is Conv1D else layer.weight
        if not narrow:
            return linear(x, weight, layer.bias)
        product = linear(x.bfloat16(), weight.bfloat16()).float()  # Sums stay in float32.
        return product if layer.bias is None else product.add_(layer.bias)

    layers: list[Any] = [
        each for each in model.modules() if type(each) in (torch.nn.Linear, Conv1D)
    ]
    for layer in layers:
        if type(layer) is Conv1D and has_onednn(layer.weight):  # Its weight is [in, out].
            layer.weight.data = layer.weight.data.T.contiguous().T
        # accelerate's own `forward` fetches the weights, and then calls this one.
        name = "_old_forward" if hasattr(layer, "_hf_hook") else "forward"
        setattr(layer, name, partial(forward, layer))
