"""scikit-learn's logistic regression."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from placeprobe.arrays import Floats
from placeprobe.probing.probes.probe import Block, Fitted, Fold


@dataclass(frozen=True)
class Logistic:
    c: float
    max_iter: int

    def fit(self, folds: Iterable[Fold], block: Block) -> list[Fitted]:
        fitted = []
        for fold in folds:
            chances, steps = zip(*(self._fit(fold, y[:, 0]) for y in fold.targets), strict=True)
            iterations = np.array(steps)
            fitted.append(
                Fitted(np.array(chances)[..., None], iterations, iterations >= self.max_iter)
            )
        return fitted

    def _fit(self, fold: Fold, labels: Floats) -> tuple[Floats, int]:
        if labels.min() == labels.max():  # The limit of the fit, which scikit-learn refuses.
            return np.full(len(fold.test), labels[0]), 0
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # `at_limit` reports it.
            model = LogisticRegression(C=self.c, max_iter=self.max_iter).fit(fold.train, labels)
        return model.predict_proba(fold.test)[:, 1], int(model.n_iter_[0])
