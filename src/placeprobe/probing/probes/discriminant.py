"""From a ridge regression onto one-hot targets to regularised linear discriminant analysis.

The regression alone never picks a class that lies between two others. Its fitted values hold all
that the discriminant needs (Hastie, Buja and Tibshirani, 1995).
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from placeprobe.arrays import Floats, is_sparse
from placeprobe.probing.probes.probe import Fold

#: From a fold to its predictions [permutations, m, k].
Regression = Callable[[Fold], Floats]


def predictions(regression: Regression, fold: Fold) -> Floats:
    """The regression's own or, where the targets are one-hot, each class's chance."""
    if not fold.one_hot:
        return regression(fold)
    from scipy import sparse

    stack = sparse.vstack if is_sparse(fold.train) else np.vstack
    both, rows = regression(replace(fold, test=stack([fold.train, fold.test]))), fold.train.shape[0]
    sets = zip(fold.targets, both, strict=True)
    return np.stack([_chances(y, fitted[:rows], fitted[rows:]) for y, fitted in sets])


def _chances(members: Floats, fitted: Floats, predicted: Floats) -> Floats:
    """`members` and `fitted` are [n, k], and `predicted` is [m, k]."""
    from scipy.special import softmax

    seen, chances = members.any(axis=0), np.zeros_like(predicted)
    members, shares = members[:, seen], members[:, seen].mean(axis=0)
    centres = members.T @ (fitted[:, seen] - shares) / members.sum(axis=0)[:, None]
    # By Woodbury's identity, this turns the total scatter into that within the classes.
    whitening = np.linalg.pinv(np.eye(len(shares)) - centres) / shares
    offsets = np.log(shares) - np.diag(centres @ whitening) / 2
    chances[:, seen] = softmax((predicted[:, seen] - shares) @ whitening + offsets, axis=1)
    return chances
