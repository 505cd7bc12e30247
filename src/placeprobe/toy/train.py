"""Training the toy model."""

import math
from collections.abc import Collection, Iterator

import torch
from torch import Tensor

from placeprobe.errors import ModelError
from placeprobe.toy.model import Nplm
from placeprobe.toy.settings import ToyModel

#: The loss along the way is measured on this many examples, spread evenly over the corpus.
CURVE_EXAMPLES = 2048


def train(
    model: Nplm, examples: Tensor, settings: ToyModel, stops: Collection[int]
) -> Iterator[tuple[int, Tensor]]:
    """Train up to the last of `stops`. At each, give the step and every seed's loss."""
    parameters = list(model.parameters.values())
    uses_adam = settings.optimizer == "adam"
    adam = torch.optim.Adam(parameters, settings.rate, fused=True) if uses_adam else None
    batches, last = _batches(model, examples, settings.batch_size), max(stops)
    sample = examples[:: math.ceil(len(examples) / CURVE_EXAMPLES)]
    start = mean_loss(model, sample)
    for step in range(last + 1):
        if step in stops:
            loss = mean_loss(model, sample)
            # A loss may leap and recover, but one that ends far above its start has not trained.
            if not (loss <= start * (2 if step == last else 1000) + 1e-6).all():
                raise ModelError(
                    f"The loss diverged: from {start.max():.3g} to {loss.max():.3g} at step "
                    f"{step}. Lower `rate` or `weight_decay`."
                )
            yield step, loss
        if step == last:
            return
        objective = model.loss(next(batches)).sum()
        if settings.weight_decay:
            objective = objective + settings.weight_decay * model.squared_weights()
        gradients = torch.autograd.grad(objective, parameters)
        for parameter, gradient in zip(parameters, gradients, strict=True):
            if adam:
                parameter.grad = gradient
            else:
                parameter.data.sub_(settings.rate * gradient)
        if adam:
            adam.step()


@torch.no_grad()
def mean_loss(model: Nplm, examples: Tensor) -> Tensor:
    """Each seed's loss on any number of examples, without the penalty."""
    sums = [model.loss(part).double() * len(part) for part in examples.split(512)]
    return torch.stack(sums).sum(0) / len(examples)


def _batches(model: Nplm, examples: Tensor, size: int) -> Iterator[Tensor]:
    """All the examples each time if they fit in a batch, or else each seed's own shuffle."""
    while True:
        if len(examples) <= size:
            yield examples
            continue
        order = torch.stack([torch.randperm(len(examples), generator=g) for g in model.generators])
        for rows in order[:, : len(examples) // size * size].split(size, dim=1):
            yield examples[rows]
