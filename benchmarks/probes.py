"""The probes on BERT's city vectors, against one float64 scikit-learn fit per permutation."""

from timing import report, timed  # isort: skip

import argparse
import warnings
from typing import Any

import numpy as np
from sklearn import linear_model
from sklearn.neural_network import MLPRegressor

import placeprobe
from placeprobe.arrays import Floats
from placeprobe.probing.chance import control_order
from placeprobe.probing.probes.lasso import Lasso
from placeprobe.probing.probes.mlp import Mlp, weight_seed
from placeprobe.probing.probes.probe import Block, Fold, Probe
from placeprobe.probing.splits import draw_folds
from placeprobe.vectors.average import for_places

EPOCHS = 20


def make_fold(vectors: Floats, targets: Floats, permutations: int) -> Fold:
    ((train, test),) = draw_folds(np.arange(len(vectors)), None, 0)
    orders = (control_order(np.ones(len(vectors), bool), 0, p) for p in range(permutations))
    return Fold(0, vectors[train], np.stack([targets[o][train] for o in orders]), vectors[test])


def ours(entry: Probe, task: str, fold: Fold) -> tuple[float, Floats]:
    probe, block = entry.for_task(task), Block(0, range(len(fold.targets)))
    seconds, (fitted,) = timed(lambda: probe.fit([fold], block))
    return seconds, fitted.predictions


def plain(models: list[Any], fold: Fold, dtype: type = float) -> tuple[float, Floats]:
    train, test = fold.train.astype(dtype), fold.test.astype(dtype)
    fits = zip(models, fold.targets.astype(dtype), strict=False)
    seconds, predicted = timed(lambda: [model.fit(train, y).predict(test) for model, y in fits])
    return seconds, np.reshape(predicted, (len(models), len(test), -1))


def gap(found: Floats, expected: Floats) -> float:
    return float(np.linalg.norm(found - expected) / np.linalg.norm(expected))


def lasso(task: str, fold: Fold) -> None:
    entry = Lasso(alpha={"population": 1.0})
    slow, expected = plain(
        [linear_model.Lasso(entry.alpha[task], max_iter=entry.max_iter)] * 11, fold
    )
    fast, found = ours(entry, task, fold)
    report(f"Lasso, {task} and 10 controls", slow, fast, "s", gap(found, expected), 1e-3)


def mlp(vectors: Floats, degrees: Floats) -> None:
    models = [MLPRegressor(max_iter=EPOCHS, random_state=weight_seed(0, p, 0)) for p in range(3)]
    fold, per_epoch = make_fold(vectors, degrees, 3), 1000 / EPOCHS
    slow, expected = plain(models, fold)
    print(f"MLP, scikit-learn in float32: {per_epoch * plain(models, fold, np.float32)[0] / 3:.3g}")
    ours(Mlp(max_epochs=1), "gps", fold)  # torch's first step is slow.
    for size in (1, 3, 5, 6, 11):
        fast, found = ours(Mlp(max_epochs=EPOCHS), "gps", make_fold(vectors, degrees, size))
        costs = (per_epoch * slow / 3, per_epoch * fast / size, "ms per fit and epoch")
        # The two shuffle their batches differently.
        report(f"MLP, blocks of {size}", *costs, gap(found[0], expected[0]), 0.1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vectors", help="a stored .npy from results/pieces/averages")
    stored, cities = parser.parse_args().vectors, placeprobe.read_places("geonames-cities")
    names, degrees = cities["name"], cities[["latitude", "longitude"]].to_numpy()
    vectors = for_places(np.load(stored), names) if stored else placeprobe.embed("bert", names)
    warnings.simplefilter("ignore")  # scikit-learn's, on iteration limits
    lasso("gps", make_fold(vectors, degrees, 11))
    lasso("population", make_fold(vectors, cities[["population"]].to_numpy(), 11))
    mlp(vectors, degrees)
