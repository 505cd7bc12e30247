"""Ridge on standardised features, tuned by leave-one-out on the training rows."""

from collections.abc import Iterable, Sequence

import numpy as np
from pydantic import PositiveFloat

from placeprobe.arrays import Floats
from placeprobe.probing.probes.probe import Block, Fitted, Fold, Probe
from placeprobe.probing.scaling import standardiser
from placeprobe.settings import Some


class Ridge(Probe):
    title = "Ridge"

    alphas: Some[PositiveFloat] = [10 ** (half / 2) for half in range(-2, 15)]

    def fit(self, folds: Iterable[Fold], block: Block) -> list[Fitted]:
        return [Fitted.direct(ridge(f.train, f.targets, f.test, self.alphas)) for f in folds]


def ridge(train: Floats, targets: Floats, test: Floats, alphas: Sequence[float]) -> Floats:
    """Fit [n, d] to each set of targets [sets, n, k], and predict [sets, m, k] for `test` [m, d].

    Each set gets the penalty with the least leave-one-out error. One eigendecomposition serves
    every set and penalty: with principal components P = XV, the hat matrix is P (Λ + α)⁻¹ Pᵀ.
    """
    sets, rows, outputs = targets.shape
    standardise = standardiser(train)
    x = standardise(train)
    variances, axes = _principal_axes(x)
    components = x @ axes

    means = targets.mean(axis=1, keepdims=True)
    y = (targets - means).transpose(1, 0, 2).reshape(rows, -1)
    shrink = 1 / (variances[:, None] + np.asarray(alphas))  # [components, alphas]
    weights = shrink[:, :, None] * (components.T @ y)[:, None]  # [components, alphas, sets × k]
    fitted = components @ weights.reshape(len(variances), len(alphas) * y.shape[1])
    leverage = np.square(components, out=components) @ shrink + 1 / rows
    left_out = (y[:, None] - fitted.reshape(rows, len(alphas), -1)) / (1 - leverage)[:, :, None]
    errors = (left_out**2).sum(axis=0).reshape(len(alphas), sets, outputs).sum(axis=2)

    best = np.repeat(errors.argmin(axis=0), outputs)
    predicted = standardise(test) @ (axes @ weights[:, best, np.arange(len(best))])
    return predicted.reshape(len(test), sets, outputs).transpose(1, 0, 2) + means


def _principal_axes(x: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues of XᵀX that are not zero, and their vectors, from the smaller Gram matrix."""
    wide = x.shape[1] > len(x)
    values, vectors = np.linalg.eigh(x @ x.T if wide else x.T @ x)
    kept = values > 1e-12 * values[-1]
    values, vectors = values[kept], vectors[:, kept]
    return values, x.T @ (vectors / np.sqrt(values)) if wide else vectors
