"""What a name's letters give away: TF-IDF of its character n-grams, and a sparse ridge."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from placeprobe.arrays import Floats, Ints
from placeprobe.cost import SCIKIT_LEARN, Cost
from placeprobe.probing.chance import stream
from placeprobe.probing.probes.discriminant import predictions
from placeprobe.probing.probes.logistic import Logistic
from placeprobe.probing.probes.probe import Block, Fitted, Fold, Probe, Size
from placeprobe.probing.probes.sparse_ridge import SparseRidge
from placeprobe.probing.splits import TEST_SHARE

#: For rows of unit length. The largest is all but a constant guess, which suits a control.
ALPHAS = (0.1, 0.3, 1.0, 3.0, 10.0, 100.0, 10_000.0)


class Spelling(Probe):
    """It reads the names, and takes from the vectors only which places count."""

    slow = True

    def cost_of(self, size: Size) -> Cost:
        targets = size.rows * size.fits * size.outputs
        seconds = size.folds * (size.rows / 12_000 + targets / 150_000)
        return SCIKIT_LEARN + Cost(200e6 + 4000 * size.rows + 60 * targets, seconds)

    def represent(self, vectors: Floats, names: pd.Series, training: Ints) -> Any:
        from sklearn.feature_extraction.text import TfidfVectorizer

        weighing = TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 4), sublinear_tf=True)
        return weighing.fit(names.iloc[training]).transform(names)

    def fit(self, folds: Iterable[Fold], block: Block) -> list[Fitted]:
        if block.classifies:
            return Logistic().fit(folds, block)
        regression = partial(_tuned, seed=block.seed)
        return [Fitted.direct(predictions(regression, fold)) for fold in folds]


def _tuned(fold: Fold, seed: int) -> Floats:
    """Each permutation gets the penalty that does best on a fifth of the training rows."""
    x, y, (rows, _), (tested, _) = fold.train, fold.targets, fold.train.shape, fold.test.shape
    groups = np.zeros(rows + tested, int) if fold.groups is None else fold.groups
    order = stream("tuning", seed, fold.number).permutation(rows)
    held, kept = np.split(order, [max(1, round(TEST_SHARE * rows))])
    errors, trial = [], SparseRidge(x[kept], groups[kept])
    for alpha in ALPHAS:
        guesses = trial.predict(y[:, kept], x[held], groups[held], alpha)
        errors.append(((guesses - y[:, held]) ** 2).sum(axis=(1, 2)))
    best, predictions = np.argmin(errors, axis=0), np.empty((len(y), tested, y.shape[2]))
    whole = SparseRidge(x, groups[:rows])
    for choice in np.unique(best):
        chosen = best == choice
        predictions[chosen] = whole.predict(y[chosen], fold.test, groups[rows:], ALPHAS[choice])
    return predictions
