"""Ridge on standardised features, tuned by leave-one-out on the training rows."""

from collections.abc import Iterable, Sequence

import numpy as np
from pydantic import PositiveFloat

from placeprobe.arrays import Floats, Ints
from placeprobe.probing.probes.discriminant import predictions
from placeprobe.probing.probes.probe import Block, Fitted, Fold, Probe
from placeprobe.probing.scaling import standardiser
from placeprobe.settings import Some

#: Columns of targets that are fitted together, which bounds the memory.
AT_ONCE = 64


class Ridge(Probe):
    title = "Ridge"

    alphas: Some[PositiveFloat] = [10 ** (half / 2) for half in range(-2, 15)]

    def fit(self, folds: Iterable[Fold], block: Block) -> list[Fitted]:
        return [Fitted.direct(predictions(self._fit, fold)) for fold in folds]

    def _fit(self, fold: Fold) -> Floats:
        if fold.groups is None:
            return ridge(fold.train, fold.targets, fold.test, self.alphas, fold.weights)
        (train, test), groups = fold.centred(), fold.groups[: len(fold.train)]
        sizes = np.bincount(groups)[groups]
        # A row that is alone in its group is all zeros now, and cannot be left out.
        kept = sizes > 1 if (sizes > 1).any() else sizes > 0
        train, targets = train[kept], fold.targets[:, kept]
        return ridge(train, targets, test, self.alphas, averaged=sizes[kept].clip(2))


def ridge(
    train: Floats,
    targets: Floats,
    test: Floats,
    alphas: Sequence[float],
    shares: Floats | None = None,
    averaged: Ints | None = None,
) -> Floats:
    """Fit [n, d] to each set of targets [sets, n, k], and predict [sets, m, k] for `test` [m, d].

    Each set gets the penalty with the least leave-one-out error. One eigendecomposition serves
    every set and penalty: with principal components P = XV, the hat matrix is P (Λ + α)⁻¹ Pᵀ.

    `shares` [n] weigh the rows. `averaged` [n] counts the rows of the mean that each was centred
    on, if that was its group's: leaving a row out moves that mean too.
    """
    sets, rows, outputs = targets.shape
    standardise = standardiser(train)
    x, x_test = standardise(train), standardise(test)
    means = np.average(targets, axis=1, weights=shares, keepdims=True)
    y = (targets - means).transpose(1, 0, 2).reshape(rows, -1)
    intercept_leverage = 1 / (np.full(rows, rows) if averaged is None else averaged)[:, None]
    if shares is not None:
        centre, roots = shares @ x / rows, np.sqrt(shares)[:, None]
        x, y, x_test = (x - centre) * roots, y * roots, x_test - centre
        intercept_leverage *= shares[:, None]
    variances, axes = _principal_axes(x)
    components = x @ axes

    shrink = 1 / (variances[:, None] + np.asarray(alphas))  # [components, alphas]
    leverage = np.square(components) @ shrink + intercept_leverage

    def predict(y: Floats) -> Floats:
        weights = shrink[:, :, None] * (components.T @ y)[:, None]  # [components, alphas, sets × k]
        fitted = components @ weights.reshape(len(variances), len(alphas) * y.shape[1])
        left_out = (y[:, None] - fitted.reshape(rows, len(alphas), -1)) / (1 - leverage)[:, :, None]
        errors = (left_out**2).sum(axis=0).reshape(len(alphas), -1, outputs).sum(axis=2)
        best = np.repeat(errors.argmin(axis=0), outputs)
        return x_test @ (axes @ weights[:, best, np.arange(len(best))])

    step = max(1, AT_ONCE // outputs) * outputs
    predicted = np.hstack([predict(y[:, i : i + step]) for i in range(0, y.shape[1], step)])
    return predicted.reshape(len(test), sets, outputs).transpose(1, 0, 2) + means


def _principal_axes(x: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues of XᵀX that are not zero, and their vectors, from the smaller Gram matrix."""
    wide = x.shape[1] > len(x)
    values, vectors = np.linalg.eigh(x @ x.T if wide else x.T @ x)
    kept = values > 1e-12 * values[-1]
    values, vectors = values[kept], vectors[:, kept]
    return values, x.T @ (vectors / np.sqrt(values)) if wide else vectors
