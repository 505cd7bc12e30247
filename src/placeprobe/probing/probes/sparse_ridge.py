"""Ridge on sparse rows of unit length, by conjugate gradients, so the features never fill up."""

from typing import Any

import numpy as np
import pandas as pd

from placeprobe.arrays import Floats, Ints
from placeprobe.errors import ModelError

#: A feature is common if its squares add up to this. Only so many count.
COMMON_ENERGY, MOST_COMMON = 5, 2000
MOST_STEPS = 5000


class SparseRidge:
    """On [n, d], with an intercept for each of the `groups` [n]. It is solved in the dual.

    The common features would call for ever more steps as n grows. So each step solves a ridge on
    just those exactly, as its preconditioner.
    """

    def __init__(self, train: Any, groups: Ints) -> None:
        from scipy import sparse

        self.train, self.groups = train, groups
        self.summing = sparse.identity(groups.max() + 1, np.float32, "csr")[groups].T
        self.sizes = np.bincount(groups).clip(1)[:, None].astype(np.float32)
        energy = np.asarray(train.power(2).sum(axis=0)).ravel()
        order, is_single = np.argsort(-energy, kind="stable"), train.getnnz(axis=0) < 2
        # A feature of one row only adds to the kernel's diagonal.
        self.diagonal = np.asarray(train[:, is_single].power(2).sum(axis=1), np.float32)
        self.shared = train[:, order[~is_single[order]]].astype(np.float32)

        common = order[energy[order] > COMMON_ENERGY][:MOST_COMMON]
        self.common = train[:, common].astype(np.float32)
        sums = (self.summing @ train[:, common]).toarray()
        gram = (train[:, common].T @ train[:, common]).toarray() - sums.T @ (sums / self.sizes)
        variances, axes = np.linalg.eigh(gram)
        others = (energy.sum() - energy[common].sum()) / len(groups)  # of a row, on average
        # A little too large, so that rounding cannot make the preconditioner indefinite.
        self.variances = (1.001 * variances.clip(0) + others).astype(np.float32)
        self.axes = axes.astype(np.float32)

    def predict(self, targets: Floats, test: Any, groups: Ints, alpha: float) -> Floats:
        """Fit [sets, n, k] all at once, and predict [sets, m, k] for `test` [m, d]."""
        from scipy.sparse.linalg import LinearOperator, cg

        sets, rows, outputs = targets.shape
        y = targets.transpose(1, 0, 2).reshape(rows, -1)
        shrunk = self.axes / (self.variances + alpha)

        def product(flat: Floats) -> Floats:
            dual = self._centred(flat.reshape(y.shape))
            kernel = self.shared @ (self.shared.T @ dual) + self.diagonal * dual
            return self._centred(kernel).ravel() + alpha * flat

        def precondition(flat: Floats) -> Floats:
            dual = self._centred(flat.reshape(y.shape))
            weights = shrunk @ (self.axes.T @ (self.common.T @ dual))
            return flat - self._centred(self.common @ weights).ravel()

        system, guide = (
            LinearOperator((y.size, y.size), each, dtype=np.float32)
            for each in (product, precondition)
        )
        centred = self._centred(y.astype(float))
        scale = np.linalg.norm(centred, axis=0) + 1e-300  # So that one tolerance suits each column.
        flat = (centred / scale).astype(np.float32).ravel()
        dual, unfinished = cg(system, flat, rtol=1e-4, maxiter=MOST_STEPS, M=guide)
        if unfinished:
            raise ModelError("The spelling baseline does not converge. Drop it from the baselines.")
        weights = self.train.T @ self._centred(dual.reshape(y.shape) * scale)
        intercepts = pd.DataFrame(self._means(y - self.train @ weights))
        predicted = test @ weights + intercepts.reindex(groups, fill_value=0).to_numpy()
        return predicted.reshape(-1, sets, outputs).transpose(1, 0, 2)

    def _means(self, values: Floats) -> Floats:
        return self.summing @ values / self.sizes

    def _centred(self, values: Floats) -> Floats:
        means = self._means(values)
        return values - (means[self.groups] if len(means) > 1 else means)
