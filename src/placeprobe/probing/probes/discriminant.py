"""Turning a ridge regression on one-hot targets into regularised linear discriminant analysis.

A regression alone never predicts a class that lies between two others. But its fitted values
contain everything that the discriminant needs (Hastie, Buja and Tibshirani, 1995).
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from placeprobe.arrays import Floats, is_sparse
from placeprobe.probing.probes.probe import Fold


def regress_or_classify(regression: Callable[[Fold], Floats], fold: Fold) -> Floats:
    """Return the regression's predictions or, for one-hot targets, each class's probability.

    `regression` fits a fold and returns its predictions [permutations, m, k].
    """
    if not fold.one_hot:
        return regression(fold)
    from scipy import sparse

    stack = sparse.vstack if is_sparse(fold.train) else np.vstack
    both, rows = regression(replace(fold, test=stack([fold.train, fold.test]))), fold.train.shape[0]
    sets = zip(fold.targets, both, strict=True)
    return np.stack([_class_probabilities(y, fitted[:rows], fitted[rows:]) for y, fitted in sets])


def _class_probabilities(one_hot: Floats, fitted: Floats, predicted: Floats) -> Floats:
    """Return the discriminant's class probabilities [m, k] for the test set.

    `one_hot` [n, k] holds the training targets. `fitted` [n, k] and `predicted` [m, k] are the
    regression's outputs for the training set and the test set.
    """
    from scipy.special import softmax

    seen, probabilities = one_hot.any(axis=0), np.zeros_like(predicted)
    one_hot, priors = one_hot[:, seen], one_hot[:, seen].mean(axis=0)
    centres = one_hot.T @ (fitted[:, seen] - priors) / one_hot.sum(axis=0)[:, None]
    # By Woodbury's identity, this converts the total scatter into the within-class scatter.
    whitening = np.linalg.pinv(np.eye(len(priors)) - centres) / priors
    offsets = np.log(priors) - np.diag(centres @ whitening) / 2
    probabilities[:, seen] = softmax((predicted[:, seen] - priors) @ whitening + offsets, axis=1)
    return probabilities
