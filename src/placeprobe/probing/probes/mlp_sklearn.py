"""The reference MLP: scikit-learn's, one fit at a time."""

from collections.abc import Iterable

import numpy as np
from sklearn.neural_network import MLPClassifier, MLPRegressor

from placeprobe.probing.probes.mlp import Mlp, weight_seed
from placeprobe.probing.probes.probe import Block, Fitted, Fold, unwarned


def fit(mlp: Mlp, folds: Iterable[Fold], block: Block) -> list[Fitted]:
    with unwarned():
        return [_fit(mlp, fold, block) for fold in folds]


def _fit(mlp: Mlp, fold: Fold, block: Block) -> Fitted:
    train, test = fold.train.astype(np.float32), fold.test.astype(np.float32)
    predictions, epochs = [], []
    for permutation, y in zip(block.permutations, fold.targets.astype(np.float32), strict=True):
        model = (MLPClassifier if block.classifies else MLPRegressor)(
            hidden_layer_sizes=(mlp.hidden_units,),
            max_iter=mlp.max_epochs,
            learning_rate_init=mlp.learning_rate,
            alpha=mlp.l2,
            batch_size=min(mlp.batch_size, len(train)),
            tol=mlp.tolerance,
            n_iter_no_change=mlp.patience,
            random_state=weight_seed(block.seed, permutation, fold.number),
        ).fit(train, y[:, 0] if y.shape[1] == 1 else y)
        two_classes = block.classifies and len(model.classes_) == 2
        predicted = model.predict_proba(test)[:, 1] if two_classes else model.predict(test)
        predictions.append(predicted.reshape(len(test), -1))
        epochs.append(model.n_iter_)
    return Fitted(np.array(predictions), np.array(epochs), np.array(epochs) >= mlp.max_epochs)
