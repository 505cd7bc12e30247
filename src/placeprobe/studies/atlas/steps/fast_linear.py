"""Linear layers that train through oneDNN, for the reason given in `placeprobe.models.matmul`."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from placeprobe.models.matmul import has_onednn, linear


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(x, weight)
        return linear(x, weight, bias)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        x, weight = context.saved_tensors
        rows, inputs = gradients[0].reshape(-1, len(weight)), x.reshape(-1, x.shape[-1])
        bias_gradient = rows.sum(0) if context.needs_input_grad[2] else None
        return linear(rows, weight.T).view_as(x), linear(rows.T, inputs.T), bias_gradient


def speed_up_training(model: torch.nn.Module) -> None:
    if "Intel" in torch.cpu.get_capabilities().get("cpu_name", ""):
        return  # MKL uses the whole processor there, and needs no transposed copies.

    def forward_of(layer: torch.nn.Linear) -> Callable[[Tensor], Tensor]:
        return lambda x: _Linear.apply(x, layer.weight, layer.bias)

    for layer in model.modules():
        if type(layer) is torch.nn.Linear and has_onednn(layer.weight):
            layer.forward = forward_of(layer)  # type: ignore[method-assign, assignment]
