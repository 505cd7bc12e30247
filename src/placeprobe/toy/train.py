"""Training the toy model."""

import math
from collections.abc import Collection, Iterator

import torch
from torch import Tensor

from placeprobe.errors import ModelError
from placeprobe.toy.model import Nplm
from placeprobe.toy.settings import ToyModel

#: During training, the loss is measured on at most this many examples, evenly spread in the corpus.
CURVE_EXAMPLES = 2048


def train(
    model: Nplm, examples: Tensor, settings: ToyModel, stops: Collection[int]
) -> Iterator[tuple[int, Tensor]]:
    """Train until the last step in `stops`. At each stop, yield the step and every seed's loss."""
    parameters = list(model.parameters.values())
    uses_adam = settings.optimizer == "adam"
    adam = torch.optim.Adam(parameters, settings.rate, fused=True) if uses_adam else None
    batches, last = _batches(model, examples, settings.batch_size), max(stops)
    sample = examples[:: math.ceil(len(examples) / CURVE_EXAMPLES)]
    start = mean_loss(model, sample)
    for step in range(last + 1):
        if step in stops:
            loss = mean_loss(model, sample)
            # The loss may spike and recover, so the limit is only strict at the last step.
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
    """Return each seed's mean loss without weight decay, working in chunks to limit memory."""
    sums = [model.loss(part).double() * len(part) for part in examples.split(512)]
    return torch.stack(sums).sum(0) / len(examples)


def _batches(model: Nplm, examples: Tensor, size: int) -> Iterator[Tensor]:
    """Yield batches forever. Each seed shuffles the examples, unless they fit in one batch."""
    while True:
        if len(examples) <= size:
            yield examples
            continue
        order = torch.stack([torch.randperm(len(examples), generator=g) for g in model.generators])
        for rows in order[:, : len(examples) // size * size].split(size, dim=1):
            yield examples[rows]
