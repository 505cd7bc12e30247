"""Ridge regression on standardised features, tuned by leave-one-out cross-validation."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from pydantic import PositiveFloat

from placeprobe.arrays import Floats, Ints, slices
from placeprobe.cost import FLOPS, Cost
from placeprobe.probing.probes.algebra import Algebra, algebra_on
from placeprobe.probing.probes.discriminant import regress_or_classify
from placeprobe.probing.probes.probe import Block, Fitted, Fold, Probe, Size
from placeprobe.probing.scaling import standardiser
from placeprobe.settings import Some

#: Leave-one-out errors are computed for this many rows and target columns at once, to limit memory.
ROWS, COLUMNS = 2048, 64
#: If both the rows and the features outnumber this, the fit is tried in float32 before float64.
SMALL = 256
#: A float32 fit is kept if each chosen penalty exceeds the eigenvalues' rounding error this much.
MARGIN = 100


class Ridge(Probe):
    """A linear regression with an L2 penalty, which is chosen from `alphas` for each fit."""

    title = "Ridge"
    meaning = "a tuned linear regression"
    uses_gpu = True
    fewest_for_gpu = 5000

    alphas: Some[PositiveFloat] = [10 ** (half / 2) for half in range(-2, 15)]

    def cost_of(self, size: Size) -> Cost:
        """Estimate the cost, with enough memory for a fit that has to fall back to float64."""
        rank, columns = min(size.rows, size.width), size.fits * size.outputs
        tuning = len(self.alphas) * min(columns, COLUMNS) * (3 * ROWS + rank)
        memory = 8 * (1.3 * size.cells + 5 * rank**2 + 2 * ROWS * rank + tuning)
        products = 3 * size.cells * rank + 10 * rank**3
        products += 2 * size.rows * (rank + 200) * len(self.alphas) * columns
        return Cost(memory + 4 * size.cells, size.folds * (products / FLOPS + size.cells / 5e7))

    def fit_fold(self, fold: Fold, block: Block) -> Fitted:
        return Fitted(regress_or_classify(partial(self._fit, device=block.device), fold))

    def _fit(self, fold: Fold, device: str) -> Floats:
        (train, test), targets, group_sizes = fold.centred(), fold.targets, None
        if fold.groups is not None:
            groups = fold.groups[: len(train)]
            group_sizes = np.bincount(groups)[groups]
            # Drop each row that is alone in its group. Centring has made it all zeros, and its
            # leave-one-out error is undefined.
            if (kept := group_sizes > 1).any() and not kept.all():
                train, targets, group_sizes = train[kept], targets[:, kept], group_sizes[kept]
            group_sizes = group_sizes.clip(2)
        size = Size(len(train), train.shape[1], len(targets), targets.shape[2], folds=1)
        with algebra_on(device, self.cost_of(size).memory) as algebra:
            return ridge(train, targets, test, self.alphas, fold.weights, group_sizes, algebra)


def ridge(
    train: Floats,
    targets: Floats,
    test: Floats,
    alphas: Sequence[float],
    row_weights: Floats | None = None,
    group_sizes: Ints | None = None,
    algebra: Algebra | None = None,
) -> Floats:
    """Fit `train` [n, d] to each set of `targets` [sets, n, k], and predict `test` [m, d].

    The result is [sets, m, k]. Each set of targets gets the penalty in `alphas` with the lowest
    leave-one-out error. `row_weights` [n] weights the training rows and must average 1.

    If each row was centred on its group's mean, pass the size of each row's group as `group_sizes`
    [n]. Leaving a row out also moves that mean, which the leave-one-out error must allow for.
    """
    sets, rows, outputs = targets.shape
    means = np.average(targets, axis=1, weights=row_weights, keepdims=True)
    y = (targets - means).transpose(1, 0, 2).reshape(rows, -1)
    leverage = 1 / (np.full(rows, rows) if group_sizes is None else group_sizes)  # of the intercept
    if row_weights is not None:
        y, leverage = y * np.sqrt(row_weights)[:, None], leverage * row_weights
    scale = np.abs(y).max(axis=0).reshape(sets, outputs).max(axis=1).repeat(outputs) + 1e-300

    def predict(dtype: type) -> Floats | None:
        standardise = standardiser(train, dtype)
        x = standardise(train)
        centre = np.zeros_like(x[0])
        if row_weights is not None:
            centre = row_weights.astype(dtype) @ x / rows
            x -= centre
            x *= np.sqrt(row_weights)[:, None]
        inputs: list[Floats] = [x, (y / scale).astype(dtype), leverage.astype(dtype)]
        weights = _tuned_weights(inputs, outputs, np.array(alphas, dtype), algebra or Algebra())
        if weights is None:
            return None
        parts = [standardise(test[part]) @ weights for part in slices(len(test), ROWS)]
        return (np.concatenate(parts) - centre @ weights) * scale

    predicted = predict(np.float32) if min(train.shape) > SMALL else None
    if predicted is None:
        predicted = predict(np.float64)
    assert predicted is not None
    return predicted.reshape(len(test), sets, outputs).transpose(1, 0, 2) + means


def _tuned_weights(
    inputs: Sequence[Floats], outputs: int, alphas: Floats, algebra: Algebra
) -> Floats | None:
    """Return the weights [d, sets × k], using each set's penalty of lowest leave-one-out error.

    `inputs` holds the centred features [n, d], the centred targets [n, sets × k] and each row's
    leverage due to the intercept [n]. `outputs` is k. The result is None if the inputs are float32
    and a chosen penalty is too small for that precision.

    One eigendecomposition, of the smaller Gram matrix, serves every set and penalty: with
    principal components P = XV, the hat matrix is P (Λ + α)⁻¹ Pᵀ.
    """
    x, y, intercept_leverage = map(algebra.put, inputs)
    wide = x.shape[1] > len(x)
    variances, vectors = algebra.eigh(x @ x.T if wide else x.T @ x)
    largest = float(variances[-1])
    zeros = int((variances <= 1e-12 * largest).sum())
    variances, vectors = variances[zeros:], vectors[:, zeros:]
    roots = variances**0.5
    projected = roots[:, None] * (vectors.T @ y) if wide else vectors.T @ (x.T @ y)
    shrink = 1 / (variances[:, None] + algebra.put(alphas))  # [components, alphas]

    errors = np.zeros((len(alphas), y.shape[1]))
    for rows in slices(len(x), ROWS):
        components = vectors[rows] * roots if wide else x[rows] @ vectors
        # A row's leave-one-out residual is its ordinary residual divided by 1 − its leverage.
        divisor = 1 - components**2 @ shrink - intercept_leverage[rows, None]
        for columns in slices(y.shape[1], COLUMNS):
            weights = shrink[:, :, None] * projected[:, None, columns]
            fitted = components @ weights.reshape(len(shrink), len(alphas) * weights.shape[2])
            residuals = y[rows, None, columns] - fitted.reshape(len(fitted), len(alphas), -1)
            with np.errstate(all="ignore"):  # With a tiny penalty, a divisor can round to 0.
                errors[:, columns] += algebra.get(((residuals / divisor[:, :, None]) ** 2).sum(0))
    best = np.nan_to_num(errors, nan=0).reshape(len(alphas), -1, outputs).sum(axis=2).argmin(axis=0)

    rounding = largest * np.finfo(alphas.dtype).eps
    if alphas.dtype == np.float32 and alphas[best].min() < MARGIN * rounding:
        return None
    weights = shrink[:, best.repeat(outputs).tolist()] * projected
    return algebra.get(x.T @ (vectors @ (weights / roots[:, None])) if wide else vectors @ weights)
