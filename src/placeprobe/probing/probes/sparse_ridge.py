"""Ridge regression on sparse rows of unit length, without ever making the features dense."""

from typing import Any

import numpy as np
import pandas as pd

from placeprobe.arrays import Floats, Ints
from placeprobe.errors import ModelError

#: A feature is "common" if its sum of squares exceeds `COMMON_ENERGY`. At most `MOST_COMMON` of
#: them, those with the largest sums, enter the preconditioner.
COMMON_ENERGY, MOST_COMMON = 5, 2000
MOST_STEPS = 5000


class SparseRidge:
    """A ridge regression on sparse features [n, d], with an intercept for each of `groups` [n].

    The dual problem is solved by conjugate gradients. Common features would make the number of
    steps grow with n, so an exact ridge solution on just those features serves as the
    preconditioner.
    """

    def __init__(self, train: Any, groups: Ints) -> None:
        from scipy import sparse

        self.train, self.groups = train, groups
        self.group_indicator = sparse.identity(groups.max() + 1, np.float32, "csr")[groups].T
        self.sizes = np.bincount(groups).clip(1)[:, None].astype(np.float32)
        energy = np.asarray(train.power(2).sum(axis=0)).ravel()
        order, is_single = np.argsort(-energy, kind="stable"), train.getnnz(axis=0) < 2
        # A feature that occurs in only one row contributes only to the kernel's diagonal.
        self.diagonal = np.asarray(train[:, is_single].power(2).sum(axis=1), np.float32)
        self.shared = train[:, order[~is_single[order]]].astype(np.float32)

        common = order[energy[order] > COMMON_ENERGY][:MOST_COMMON]
        self.common = train[:, common].astype(np.float32)
        sums = (self.group_indicator @ train[:, common]).toarray()
        gram = (train[:, common].T @ train[:, common]).toarray() - sums.T @ (sums / self.sizes)
        variances, axes = np.linalg.eigh(gram)
        rare_energy = (energy.sum() - energy[common].sum()) / len(groups)  # the mean per row
        # Inflate the variances slightly, so rounding cannot make the preconditioner indefinite.
        self.variances = (1.001 * variances.clip(0) + rare_energy).astype(np.float32)
        self.axes = axes.astype(np.float32)

    def predict(self, targets: Floats, test: Any, groups: Ints, alpha: float) -> Floats:
        """Fit all sets of `targets` [sets, n, k] at once, and predict [sets, m, k] for `test`.

        `test` is [m, d], and `groups` [m] gives the group of each test row.
        """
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

        system = LinearOperator((y.size, y.size), product, dtype=np.float32)
        preconditioner = LinearOperator((y.size, y.size), precondition, dtype=np.float32)
        centred = self._centred(y.astype(float))
        # Normalise the columns, so that one tolerance suits them all.
        scale = np.linalg.norm(centred, axis=0) + 1e-300
        flat = (centred / scale).astype(np.float32).ravel()
        dual, unfinished = cg(system, flat, rtol=1e-4, maxiter=MOST_STEPS, M=preconditioner)
        if unfinished:
            raise ModelError("The spelling baseline does not converge. Drop it from the baselines.")
        weights = self.train.T @ self._centred(dual.reshape(y.shape) * scale)
        intercepts = pd.DataFrame(self._means(y - self.train @ weights))
        predicted = test @ weights + intercepts.reindex(groups, fill_value=0).to_numpy()
        return predicted.reshape(-1, sets, outputs).transpose(1, 0, 2)

    def _means(self, values: Floats) -> Floats:
        return self.group_indicator @ values / self.sizes

    def _centred(self, values: Floats) -> Floats:
        means = self._means(values)
        return values - (means[self.groups] if len(means) > 1 else means)
