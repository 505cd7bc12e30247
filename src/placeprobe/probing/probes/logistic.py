"""The logistic regression probe, which uses scikit-learn's solver."""

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from placeprobe.arrays import Floats
from placeprobe.cost import SCIKIT_LEARN, Cost
from placeprobe.probing.probes.probe import Block, Fitted, Fold, Probe, Size, quiet_sklearn


class Logistic(Probe):
    """A binary classifier with an L2 penalty. A smaller `c` gives a stronger penalty."""

    title = "Logistic"

    c: PositiveFloat = 1.0
    max_iter: PositiveInt = 1000

    def cost_of(self, size: Size) -> Cost:
        """Estimate the cost, assuming the features are products of two standardised vectors."""
        return SCIKIT_LEARN + Cost(48 * size.cells, size.folds * size.fits * size.cells / 1e7)

    def fit_fold(self, fold: Fold, block: Block) -> Fitted:
        probabilities, steps = zip(*(self._fit(fold, y[:, 0]) for y in fold.targets), strict=True)
        iterations = np.array(steps)
        return Fitted(np.array(probabilities)[..., None], iterations, iterations >= self.max_iter)

    def _fit(self, fold: Fold, labels: Floats) -> tuple[Floats, int]:
        """Return the test set's probabilities of class 1, and the number of iterations."""
        from sklearn.linear_model import LogisticRegression

        # scikit-learn refuses a training set with one class. A fit would converge to that class.
        if labels.min() == labels.max():
            return np.full(fold.test.shape[0], labels[0]), 0
        with quiet_sklearn():
            model = LogisticRegression(C=self.c, max_iter=self.max_iter).fit(fold.train, labels)
        return model.predict_proba(fold.test)[:, 1], int(model.n_iter_[0])
