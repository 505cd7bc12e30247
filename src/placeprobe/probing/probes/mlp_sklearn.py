"""The reference MLP: scikit-learn's, one fit at a time."""

import warnings
from collections.abc import Iterable

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor

from placeprobe.probing.probes.mlp import Recipe, weight_seed
from placeprobe.probing.probes.probe import Block, Fitted, Fold


class SklearnMlp(Recipe):
    def fit(self, folds: Iterable[Fold], block: Block) -> list[Fitted]:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # `at_limit` reports it.
            return [self._fit(fold, block) for fold in folds]

    def _fit(self, fold: Fold, block: Block) -> Fitted:
        train, test = fold.train.astype(np.float32), fold.test.astype(np.float32)
        predictions, epochs = [], []
        for permutation, y in zip(block.permutations, fold.targets.astype(np.float32), strict=True):
            model = (MLPClassifier if block.classifies else MLPRegressor)(
                hidden_layer_sizes=(self.hidden_units,),
                max_iter=self.max_epochs,
                learning_rate_init=self.learning_rate,
                alpha=self.l2,
                batch_size=min(self.batch_size, len(train)),
                tol=self.tolerance,
                n_iter_no_change=self.patience,
                random_state=weight_seed(block.seed, permutation, fold.number),
            ).fit(train, y[:, 0] if y.shape[1] == 1 else y)
            two_classes = block.classifies and len(model.classes_) == 2
            predicted = model.predict_proba(test)[:, 1] if two_classes else model.predict(test)
            predictions.append(predicted.reshape(len(test), -1))
            epochs.append(model.n_iter_)
        return Fitted(np.array(predictions), np.array(epochs), np.array(epochs) >= self.max_epochs)
