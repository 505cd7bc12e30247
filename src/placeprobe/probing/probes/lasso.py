"""scikit-learn's Lasso, with one Gram matrix for the task and all its controls."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lasso_path

from placeprobe.probing.probes.probe import Block, Fitted, Fold


@dataclass(frozen=True)
class Lasso:
    alpha: float
    max_iter: int

    def fit(self, folds: Iterable[Fold], block: Block) -> list[Fitted]:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # `at_limit` reports it.
            return [self._fit(fold) for fold in folds]

    def _fit(self, fold: Fold) -> Fitted:
        permutations, rows, outputs = fold.targets.shape
        centre = fold.train.mean(axis=0, dtype=np.float64)
        x = fold.train - centre
        y = fold.targets.transpose(0, 2, 1).reshape(-1, rows)
        intercepts = y.mean(axis=1)
        y = y - intercepts[:, None]
        gram, products = x.T @ x, y @ x
        weights, iterations = [], []
        for target, product in zip(y, products, strict=True):
            _, path, _, (steps,) = lasso_path(
                x,
                target,
                alphas=[self.alpha],
                precompute=gram,
                Xy=product,
                max_iter=self.max_iter,
                return_n_iter=True,
                check_input=False,
            )
            weights.append(path[:, 0])
            iterations.append(steps)
        predicted = np.array(weights) @ (fold.test - centre).T + intercepts[:, None]
        most = np.reshape(iterations, (permutations, outputs)).max(axis=1)
        predictions = predicted.reshape(permutations, outputs, -1).transpose(0, 2, 1)
        return Fitted(predictions, most, most >= self.max_iter)
