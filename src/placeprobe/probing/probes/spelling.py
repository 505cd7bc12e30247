"""The spelling baseline: a sparse ridge regression on TF-IDF of a name's character n-grams."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from placeprobe.arrays import Floats, Ints
from placeprobe.cost import SCIKIT_LEARN, Cost
from placeprobe.probing.chance import stream
from placeprobe.probing.probes.discriminant import regress_or_classify
from placeprobe.probing.probes.logistic import Logistic
from placeprobe.probing.probes.probe import Block, Fitted, Fold, Probe, Size
from placeprobe.probing.probes.sparse_ridge import SparseRidge
from placeprobe.probing.splits import TEST_SHARE

#: The penalties that are tried, for rows of unit length. The largest gives an almost constant
#: prediction, which is the best choice for a control task.
ALPHAS = (0.1, 0.3, 1.0, 3.0, 10.0, 100.0, 10_000.0)


class Spelling(Probe):
    """A probe that predicts from the names alone. The vectors only decide which places count."""

    slow = True

    def cost_of(self, size: Size) -> Cost:
        targets = size.rows * size.fits * size.outputs
        seconds = size.folds * (size.rows / 12_000 + targets / 150_000)
        return SCIKIT_LEARN + Cost(200e6 + 4000 * size.rows + 60 * targets, seconds)

    def represent(self, vectors: Floats, names: pd.Series, training: Ints) -> Any:
        from sklearn.feature_extraction.text import TfidfVectorizer

        vectoriser = TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 4), sublinear_tf=True)
        return vectoriser.fit(names.iloc[training]).transform(names)

    def fit_fold(self, fold: Fold, block: Block) -> Fitted:
        if block.classifies:
            return Logistic().fit_fold(fold, block)
        return Fitted(regress_or_classify(partial(_tuned_ridge, seed=block.seed), fold))


def _tuned_ridge(fold: Fold, seed: int) -> Floats:
    """Predict the test set, choosing each permutation's penalty on 20% of the training set."""
    x, y, (rows, _), (tested, _) = fold.train, fold.targets, fold.train.shape, fold.test.shape
    groups = np.zeros(rows + tested, int) if fold.groups is None else fold.groups
    order = stream("tuning", seed, fold.number).permutation(rows)
    validation, fitting = np.split(order, [max(1, round(TEST_SHARE * rows))])
    errors, tuning_model = [], SparseRidge(x[fitting], groups[fitting])
    for alpha in ALPHAS:
        guesses = tuning_model.predict(y[:, fitting], x[validation], groups[validation], alpha)
        errors.append(((guesses - y[:, validation]) ** 2).sum(axis=(1, 2)))
    best, predictions = np.argmin(errors, axis=0), np.empty((len(y), tested, y.shape[2]))
    model = SparseRidge(x, groups[:rows])
    for choice in np.unique(best):
        chosen = best == choice
        predictions[chosen] = model.predict(y[chosen], fold.test, groups[rows:], ALPHAS[choice])
    return predictions
