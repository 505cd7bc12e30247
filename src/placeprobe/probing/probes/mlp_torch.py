"""The fast MLP: a block of permutations, and on a GPU the folds too, trained as one stack."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby

import numpy as np
import torch
from torch import Tensor

from placeprobe.models.devices import leased
from placeprobe.models.matmul import narrows_products
from placeprobe.probing.chance import stream
from placeprobe.probing.probes.mlp import Mlp, weight_seed
from placeprobe.probing.probes.mlp_stack import Stack, step_sizes
from placeprobe.probing.probes.probe import Block, Fitted, Fold, Size


def fit(mlp: Mlp, folds: Iterable[Fold], block: Block) -> list[Fitted]:
    by_size = sorted(folds, key=lambda fold: len(fold.train))
    fitted: dict[int, Fitted] = {}
    rows, width = by_size[-1].train.shape
    size = Size(rows, width, len(block.permutations), 1, len(by_size))
    with leased(block.device, mlp.cost_of(size).memory) as (device,), _denormals_flushed():
        # A CPU gains nothing from more folds, and would go on paying for those that stopped.
        key = (lambda f: len(f.train)) if device.type == "cuda" else (lambda f: f.number)
        for _, group in groupby(by_size, key):
            stacked = list(group)
            results = fit_stacked(mlp, stacked, block, device)
            fitted |= {f.number: result for f, result in zip(stacked, results, strict=True)}
    return [fitted[number] for number in sorted(fitted)]


def fit_stacked(mlp: Mlp, folds: list[Fold], block: Block, device: torch.device) -> list[Fitted]:
    """Train folds of one size. Each network stops by its own loss, and predicts as it stops."""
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


class _Trainer:
    """A stack with its data. An epoch reads and writes fixed tensors, so a GPU can replay it."""

    def __init__(self, mlp: Mlp, folds: list[Fold], block: Block, device: torch.device) -> None:
        def tensor(arrays: object) -> Tensor:
            return torch.from_numpy(np.array(arrays, np.float32, order="C")).to(device)

        self.mlp, self.done = mlp, 0
        self.x = tensor([fold.train for fold in folds])  # [F, n, D]
        self.y = tensor([fold.targets.transpose(0, 2, 1) for fold in folds])  # [F, P, K, n]
        longest = max(len(fold.test) for fold in folds)
        self.test = tensor([np.pad(f.test, ((0, longest - len(f.test)), (0, 0))) for f in folds])
        # A GPU spends its time on starting kernels here, and the conversions would add to those.
        if device.type == "cpu" and narrows_products(mlp.products, device):
            self.x, self.test = self.x.bfloat16(), self.test.bfloat16()
        sizes = (self.x.shape[2], mlp.hidden_units, self.y.shape[2])
        seeds = [weight_seed(block.seed, p, f.number) for f in folds for p in block.permutations]
        parameters = zip(*(initial_parameters(*sizes, seed) for seed in seeds), strict=True)
        stacked = [tensor(p).unflatten(0, self.y.shape[:2]) for p in parameters]
        self.stack = Stack(stacked, mlp.l2, block.classifies)

        self.shufflers = [stream("batches", block.seed, fold.number) for fold in folds]
        self.order = torch.zeros(self.x.shape[:2], dtype=torch.long, device=device)
        self.step_sizes = self.y.new_zeros(math.ceil(self.x.shape[1] / mlp.batch_size))
        self.run: Callable[[], Tensor] = self._batches

    def keep(self, permutations: Tensor) -> None:
        self.stack.keep(permutations)
        self.y = self.y[:, permutations]

    def epoch(self) -> Tensor:
        """Train for one epoch, and give each network's mean loss [F, P]."""
        rows, batches = self.x.shape[1], len(self.step_sizes)
        self.order.copy_(torch.from_numpy(np.array([s.permutation(rows) for s in self.shufflers])))
        self.step_sizes.copy_(step_sizes(self.mlp.learning_rate, self.done * batches, batches))
        if self.done == 1 and self.x.is_cuda:
            self.run = _recorded(self._batches)
        self.done += 1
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


def initial_parameters(inputs: int, hidden: int, outputs: int, seed: int) -> list[object]:
    """What scikit-learn draws with this `random_state`, in the order that `Stack` takes."""
    random = np.random.RandomState(seed)
    weights, biases = [], []
    for fan_in, fan_out in ((inputs, hidden), (hidden, outputs)):
        bound = math.sqrt(6 / (fan_in + fan_out))
        weights.append(random.uniform(-bound, bound, (fan_in, fan_out)).T)
        biases.append(random.uniform(-bound, bound, fan_out))
    return [*weights, *biases]


def _recorded(work: Callable[[], Tensor]) -> Callable[[], Tensor]:
    """`work` as one CUDA graph. Launching its small kernels takes longer than running them."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = work()

    def replay() -> Tensor:
        graph.replay()
        return result

    return replay


@contextmanager
def _denormals_flushed() -> Iterator[None]:
    """The weights of dead units decay towards 0, where a CPU's arithmetic is many times slower."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
