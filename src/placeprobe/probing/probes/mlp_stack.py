"""Many small MLPs as one model, with scikit-learn's loss, gradients and Adam.

The networks of one fold read the same batch, so their first layers are one wide matrix product.
Shapes: F folds, P permutations, B rows of a batch, D features, H hidden units, K outputs.
"""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.optim.adam import adam

from placeprobe.models.matmul import linear

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8


class Stack:
    def __init__(self, parameters: list[Tensor], l2: float, classifies: bool) -> None:
        """`parameters`: weights [F, P, H, D] and [F, P, K, H], biases [F, P, H] and [F, P, K]."""
        self.parameters, self.l2, self.classifies = parameters, l2, classifies
        self.first_moments = [torch.zeros_like(p) for p in parameters]
        self.second_moments = [torch.zeros_like(p) for p in parameters]
        # scikit-learn corrects Adam's bias in the step size. So many steps turn torch's way off.
        self.steps = [torch.tensor(1e9, device=p.device) for p in parameters]

    def keep(self, permutations: Tensor) -> None:
        """Drop the other permutations' networks."""
        for tensors in (self.parameters, self.first_moments, self.second_moments):
            tensors[:] = [tensor[:, permutations].contiguous() for tensor in tensors]

    def predict(self, x: Tensor) -> Tensor:
        """[F, B, D] to [F, P, B, K]"""
        output = self._forward(x)[1].mT
        return output.sigmoid() if self.classifies else output

    def step(self, x: Tensor, y: Tensor, step_size: Tensor) -> Tensor:
        """Train on [F, B, D] and [F, P, K, B]. Give each network's loss [F, P] times B."""
        inner, outer, _, _ = self.parameters
        rows = x.shape[1]
        hidden, output = self._forward(x)
        if self.classifies:
            error = output.sigmoid() - y
            loss = binary_cross_entropy_with_logits(output, y, reduction="none").sum((2, 3))
        else:
            error = output - y
            loss = error.square().sum((2, 3)) / (2 * y.shape[2])
        for weights in (inner, outer):
            norm = torch.linalg.vector_norm(weights, dim=(2, 3))
            loss.addcmul_(norm, norm, value=self.l2 / 2)

        error /= rows
        hidden_error = torch.ops.aten.threshold_backward(outer.mT @ error, hidden, 0)
        inner_gradient = _product(hidden_error.flatten(1, 2), x.mT).view_as(inner)
        self._adam(slice(2), [inner_gradient, error @ hidden.mT], step_size, self.l2 / rows)
        self._adam(slice(2, 4), [hidden_error.sum(3), error.sum(3)], step_size, 0.0)
        return loss

    def _forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The hidden units [F, P, H, B] and the outputs [F, P, K, B]."""
        inner, outer, inner_bias, outer_bias = self.parameters
        hidden = _product(inner.flatten(1, 2), x).view(*inner_bias.shape, -1)
        hidden.add_(inner_bias[..., None]).relu_()
        return hidden, (outer @ hidden).add_(outer_bias[..., None])

    def _adam(self, part: slice, gradients: list[Tensor], step_size: Tensor, decay: float) -> None:
        adam(
            self.parameters[part],
            gradients,
            self.first_moments[part],
            self.second_moments[part],
            [],
            self.steps[part],
            fused=True,
            amsgrad=False,
            beta1=BETA1,
            beta2=BETA2,
            lr=step_size,
            weight_decay=decay,
            eps=EPSILON,
            maximize=False,
        )


def step_sizes(rate: float, first: int, count: int) -> Tensor:
    """Adam's bias-corrected step sizes for `count` steps, after `first` steps have been taken."""
    step = torch.arange(first + 1, first + count + 1, dtype=torch.float64)
    return (rate * (1 - BETA2**step).sqrt() / (1 - BETA1**step)).float()


def _product(a: Tensor, x: Tensor) -> Tensor:
    """`a @ x.mT` for each fold, with the factors in the precision of x."""
    if len(a) == 1:
        return linear(a[0].to(x.dtype), x[0])[None].float()
    return a @ x.mT
