"""scikit-learn's logistic regression."""

from collections.abc import Iterable

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from placeprobe.arrays import Floats
from placeprobe.cost import SCIKIT_LEARN, Cost
from placeprobe.probing.probes.probe import Block, Fitted, Fold, Probe, Size, unwarned


class Logistic(Probe):
    title = "Logistic"

    c: PositiveFloat = 1.0
    max_iter: PositiveInt = 1000

    def cost_of(self, size: Size) -> Cost:
        """Its features are products of two standardised vectors."""
        return SCIKIT_LEARN + Cost(48 * size.cells, size.folds * size.fits * size.cells / 1e7)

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
        from sklearn.linear_model import LogisticRegression

        if labels.min() == labels.max():  # The limit of the fit, which scikit-learn refuses.
            return np.full(fold.test.shape[0], labels[0]), 0
        with unwarned():
            model = LogisticRegression(C=self.c, max_iter=self.max_iter).fit(fold.train, labels)
        return model.predict_proba(fold.test)[:, 1], int(model.n_iter_[0])
