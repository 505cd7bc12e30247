"""What a name's letters give away: TF-IDF of its character n-grams, and a sparse ridge."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from placeprobe.arrays import Floats, Ints
from placeprobe.probing.chance import stream
from placeprobe.probing.probes.discriminant import predictions
from placeprobe.probing.probes.logistic import Logistic
from placeprobe.probing.probes.probe import Block, Fitted, Fold, Probe
from placeprobe.probing.splits import TEST_SHARE

#: For rows of unit length. The largest is all but a constant guess, which suits a control.
ALPHAS = (0.1, 0.3, 1.0, 3.0, 10.0, 100.0, 10_000.0)


class Spelling(Probe):
    """It reads the names, and takes from the vectors only which places count."""

    slow = True

    def represent(self, vectors: Floats, names: pd.Series, training: Ints) -> Any:
        from sklearn.feature_extraction.text import TfidfVectorizer

        weighing = TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 4), sublinear_tf=True)
        return weighing.fit(names.iloc[training]).transform(names)

    def fit(self, folds: Iterable[Fold], block: Block) -> list[Fitted]:
        if block.classifies:
            return Logistic().fit(folds, block)
        regression = partial(_tuned, seed=block.seed)
        return [Fitted.direct(predictions(regression, fold)) for fold in folds]


def sparse_ridge(train: Any, targets: Floats, test: Any, groups: Ints, alpha: float) -> Floats:
    """Fit sparse [n, d] to [sets, n, k], and predict [sets, m, k] for `test` [m, d].

    Each of the `groups` [n + m] has its own intercept. It is solved in the dual by conjugate
    gradients, for all the sets at once, so the features never fill up.
    """
    from scipy import sparse
    from scipy.sparse.linalg import LinearOperator, cg

    sets, rows, outputs = targets.shape
    members = sparse.identity(groups.max() + 1, format="csr")[groups]
    summing, sizes = members[:rows].T, np.bincount(groups[:rows], minlength=members.shape[1])

    def means(values: Floats) -> Floats:
        return (summing @ values / sizes.clip(1)[:, None])[groups]

    def centred(values: Floats) -> Floats:
        return values - means(values)[:rows]

    def product(flat: Floats) -> Floats:
        return centred(train @ (train.T @ centred(flat.reshape(y.shape)))).ravel() + alpha * flat

    y = targets.transpose(1, 0, 2).reshape(rows, -1)
    scale = np.linalg.norm(centred(y), axis=0) + 1e-300  # So that one tolerance suits each column.
    system = LinearOperator((y.size, y.size), product, dtype=float)
    dual, _ = cg(system, (centred(y) / scale).ravel(), rtol=1e-4)
    weights = train.T @ centred(dual.reshape(y.shape) * scale)
    predicted = test @ weights + means(y - train @ weights)[rows:]
    return predicted.reshape(-1, sets, outputs).transpose(1, 0, 2)


def _tuned(fold: Fold, seed: int) -> Floats:
    """Each permutation gets the penalty that does best on a fifth of the training rows."""
    x, y, (rows, _), (tested, _) = fold.train, fold.targets, fold.train.shape, fold.test.shape
    groups = np.zeros(rows + tested, int) if fold.groups is None else fold.groups
    order = stream("tuning", seed, fold.number).permutation(rows)
    held, kept = np.split(order, [max(1, round(TEST_SHARE * rows))])
    errors = []
    for alpha in ALPHAS:
        guesses = sparse_ridge(x[kept], y[:, kept], x[held], groups[np.append(kept, held)], alpha)
        errors.append(((guesses - y[:, held]) ** 2).sum(axis=(1, 2)))
    best, predictions = np.argmin(errors, axis=0), np.empty((len(y), tested, y.shape[2]))
    for choice in np.unique(best):
        chosen = best == choice
        predictions[chosen] = sparse_ridge(x, y[chosen], fold.test, groups, ALPHAS[choice])
    return predictions
