"""The MLP's torch back end, which trains many small networks at once as one stacked model.

It reproduces scikit-learn's loss, gradients and Adam updates. The stack holds a network for each
permutation and, on a GPU, for each fold. The networks of one fold read the same batch, so their
first layers are computed as one wide matrix product.

In shapes, F counts folds, P permutations, n training rows, B rows of a batch, D features, H hidden
units and K outputs.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import groupby

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.optim.adam import adam

from placeprobe.models.devices import reserve_devices
from placeprobe.models.matmul import linear, uses_bfloat16
from placeprobe.probing.chance import stream
from placeprobe.probing.probes.mlp import Mlp, weight_seed
from placeprobe.probing.probes.probe import Block, Fitted, Fold, Size

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8
#: torch's functional Adam update, with scikit-learn's constants.
_adam = partial(adam, beta1=BETA1, beta2=BETA2, eps=EPSILON, amsgrad=False, maximize=False)


def fit(mlp: Mlp, folds: Iterable[Fold], block: Block) -> list[Fitted]:
    """Train a network for each fold and permutation, and return the results in fold order."""
    by_size = sorted(folds, key=lambda fold: len(fold.train))
    fitted: dict[int, Fitted] = {}
    rows, width = by_size[-1].train.shape
    size = Size(rows, width, len(block.permutations), 1, len(by_size))
    with reserve_devices(block.device, mlp.cost_of(size).memory) as (device,), _denormals_flushed():
        # A GPU trains folds of equal size together. A CPU takes one at a time: stacking would not
        # be faster, and it would keep computing the folds that have already stopped.
        key = (lambda f: len(f.train)) if device.type == "cuda" else (lambda f: f.number)
        for _, group in groupby(by_size, key):
            stacked = list(group)
            results = fit_stacked(mlp, stacked, block, device)
            fitted |= {f.number: result for f, result in zip(stacked, results, strict=True)}
    return [fitted[number] for number in sorted(fitted)]


def fit_stacked(mlp: Mlp, folds: list[Fold], block: Block, device: torch.device) -> list[Fitted]:
    """Train folds of equal size together.

    Each network stops according to its own loss, and its predictions are taken at that epoch.
    """
    trainer = _Trainer(mlp, folds, block, device)
    shape = (len(folds), len(block.permutations))
    best, stalled, epochs = np.full(shape, np.inf), np.zeros(shape, int), np.zeros(shape, int)
    predictions = np.zeros((*shape, trainer.test.shape[1], folds[0].targets.shape[2]))
    stacked = np.arange(shape[1])  # the permutations that are still in the stack

    for epoch in range(1, mlp.max_epochs + 1):
        loss = np.full(shape, np.inf)
        loss[:, stacked] = trainer.epoch()
        stalled = np.where(loss > best - mlp.tolerance, stalled + 1, 0)
        best = np.minimum(best, loss)
        stopping = (epochs == 0) & ((stalled > mlp.patience) | (epoch == mlp.max_epochs))
        if not stopping.any():
            continue
        current = trainer.stack.predict(trainer.test).cpu().numpy()
        predictions[stopping], epochs[stopping] = current[stopping[:, stacked]], epoch
        if epochs.all():
            break
        if device.type == "cpu":
            running = (epochs[:, stacked] == 0).any(axis=0)
            trainer.keep(torch.from_numpy(running))
            stacked = stacked[running]
    return [
        Fitted(predictions[i, :, : len(fold.test)], epochs[i], epochs[i] >= mlp.max_epochs)
        for i, fold in enumerate(folds)
    ]


class _Stack:
    """The weights and Adam state of many networks, which are updated together.

    `parameters` holds the hidden and output weights, [F, P, H, D] and [F, P, K, H], and then the
    hidden and output biases, [F, P, H] and [F, P, K].
    """

    def __init__(self, parameters: list[Tensor], l2: float, classifies: bool) -> None:
        self.parameters, self.l2, self.classifies = parameters, l2, classifies
        self.first_moments = [torch.zeros_like(p) for p in parameters]
        self.second_moments = [torch.zeros_like(p) for p in parameters]
        # scikit-learn applies Adam's bias correction to the step size, as `_step_sizes` does.
        # A very large step count makes torch's own bias correction have no effect.
        self.steps = [torch.tensor(1e9, device=p.device) for p in parameters]

    def keep(self, permutations: Tensor) -> None:
        """Keep only the networks of the permutations in this mask."""
        for tensors in (self.parameters, self.first_moments, self.second_moments):
            tensors[:] = [tensor[:, permutations].contiguous() for tensor in tensors]

    def predict(self, x: Tensor) -> Tensor:
        """Return the predictions [F, P, B, K] for the inputs [F, B, D]."""
        output = self._forward(x)[1].mT
        return output.sigmoid() if self.classifies else output

    def step(self, x: Tensor, y: Tensor, step_size: Tensor) -> Tensor:
        """Take one step on `x` [F, B, D] and `y` [F, P, K, B]. Return the losses [F, P] times B."""
        w_hidden, w_output, _, _ = self.parameters
        rows = x.shape[1]
        hidden, output = self._forward(x)
        if self.classifies:
            error = output.sigmoid() - y
            loss = binary_cross_entropy_with_logits(output, y, reduction="none").sum((2, 3))
        else:
            error = output - y
            loss = error.square().sum((2, 3)) / (2 * y.shape[2])
        for weights in (w_hidden, w_output):
            norm = torch.linalg.vector_norm(weights, dim=(2, 3))
            loss.addcmul_(norm, norm, value=self.l2 / 2)

        error /= rows
        hidden_error = torch.ops.aten.threshold_backward(w_output.mT @ error, hidden, 0)
        hidden_gradient = _product(hidden_error.flatten(1, 2), x.mT).view_as(w_hidden)
        self._update(slice(2), [hidden_gradient, error @ hidden.mT], step_size, self.l2 / rows)
        self._update(slice(2, 4), [hidden_error.sum(3), error.sum(3)], step_size, 0.0)
        return loss

    def _forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Return the hidden activations [F, P, H, B] and the outputs [F, P, K, B]."""
        w_hidden, w_output, b_hidden, b_output = self.parameters
        hidden = _product(w_hidden.flatten(1, 2), x).view(*b_hidden.shape, -1)
        hidden.add_(b_hidden[..., None]).relu_()
        return hidden, (w_output @ hidden).add_(b_output[..., None])

    def _update(self, part: slice, gradients: list[Tensor], rate: Tensor, decay: float) -> None:
        """Update a slice of `parameters` in place, given their gradients."""
        values, steps = self.parameters[part], self.steps[part]
        moments = (self.first_moments[part], self.second_moments[part])
        # The empty list stands for the moments that only AMSGrad keeps.
        _adam(values, gradients, *moments, [], steps, lr=rate, weight_decay=decay, fused=True)


def _step_sizes(rate: float, first: int, count: int) -> Tensor:
    """Return Adam's bias-corrected step sizes for the `count` steps after step `first`."""
    step = torch.arange(first + 1, first + count + 1, dtype=torch.float64)
    return (rate * (1 - BETA2**step).sqrt() / (1 - BETA1**step)).float()


def _product(a: Tensor, x: Tensor) -> Tensor:
    """Return `a @ x.mT` for each fold, multiplying in the precision of `x`."""
    if len(a) == 1:
        return linear(a[0].to(x.dtype), x[0])[None].float()
    return a @ x.mT


class _Trainer:
    """A stack of networks with its training and test data.

    Every epoch reads and writes the same tensors, so that a GPU can replay it as a CUDA graph.
    """

    def __init__(self, mlp: Mlp, folds: list[Fold], block: Block, device: torch.device) -> None:
        def tensor(arrays: object) -> Tensor:
            return torch.from_numpy(np.array(arrays, np.float32, order="C")).to(device)

        self.mlp, self.epochs = mlp, 0
        self.x = tensor([fold.train for fold in folds])  # [F, n, D]
        self.y = tensor([fold.targets.transpose(0, 2, 1) for fold in folds])  # [F, P, K, n]
        longest = max(len(fold.test) for fold in folds)
        self.test = tensor([np.pad(f.test, ((0, longest - len(f.test)), (0, 0))) for f in folds])
        # bfloat16 only helps a CPU. A GPU's time goes on launching kernels, and converting to
        # bfloat16 would launch more.
        if device.type == "cpu" and uses_bfloat16(mlp.products, device):
            self.x, self.test = self.x.bfloat16(), self.test.bfloat16()
        sizes = (self.x.shape[2], mlp.hidden_units, self.y.shape[2])
        seeds = [weight_seed(block.seed, p, f.number) for f in folds for p in block.permutations]
        parameters = zip(*(_initial_parameters(*sizes, seed) for seed in seeds), strict=True)
        stacked = [tensor(p).unflatten(0, self.y.shape[:2]) for p in parameters]
        self.stack = _Stack(stacked, mlp.l2, block.classifies)

        self.shufflers = [stream("batches", block.seed, fold.number) for fold in folds]
        self.order = torch.zeros(self.x.shape[:2], dtype=torch.long, device=device)
        self.step_sizes = self.y.new_zeros(math.ceil(self.x.shape[1] / mlp.batch_size))
        self.run: Callable[[], Tensor] = self._batches

    def keep(self, permutations: Tensor) -> None:
        self.stack.keep(permutations)
        self.y = self.y[:, permutations]

    def epoch(self) -> Tensor:
        """Train for one epoch, and return each network's mean loss [F, P]."""
        rows, batches = self.x.shape[1], len(self.step_sizes)
        self.order.copy_(torch.from_numpy(np.array([s.permutation(rows) for s in self.shufflers])))
        self.step_sizes.copy_(_step_sizes(self.mlp.learning_rate, self.epochs * batches, batches))
        if self.epochs == 1 and self.x.is_cuda:
            self.run = _as_cuda_graph(self._batches)
        self.epochs += 1
        return self.run().cpu() / rows

    def _batches(self) -> Tensor:
        size, (folds, rows, _) = self.mlp.batch_size, self.x.shape
        flat_order = self.order + rows * torch.arange(folds, device=self.x.device)[:, None]
        y = self.y.gather(3, self.order[:, None, None].expand_as(self.y))
        losses = []
        for i, step_size in enumerate(self.step_sizes):
            batch = slice(i * size, (i + 1) * size)
            x = self.x.flatten(0, 1).index_select(0, flat_order[:, batch].flatten())
            losses.append(self.stack.step(x.unflatten(0, (folds, -1)), y[..., batch], step_size))
        return torch.stack(losses).sum(0, dtype=torch.float64)


def _initial_parameters(inputs: int, hidden: int, outputs: int, seed: int) -> list[object]:
    """Return the parameters that scikit-learn draws for this seed, in the order of `_Stack`."""
    random = np.random.RandomState(seed)
    weights, biases = [], []
    for fan_in, fan_out in ((inputs, hidden), (hidden, outputs)):
        bound = math.sqrt(6 / (fan_in + fan_out))
        weights.append(random.uniform(-bound, bound, (fan_in, fan_out)).T)
        biases.append(random.uniform(-bound, bound, fan_out))
    return [*weights, *biases]


def _as_cuda_graph(work: Callable[[], Tensor]) -> Callable[[], Tensor]:
    """Record `work` as a CUDA graph, and return a function that replays it.

    Launching its many small kernels one by one would take longer than running them.
    """
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = work()

    def replay() -> Tensor:
        graph.replay()
        return result

    return replay


@contextmanager
def _denormals_flushed() -> Iterator[None]:
    """Treat denormal numbers as zero within the block.

    The weights of dead units decay into the denormal range, where a CPU is many times slower.
    """
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
