"""Any of scikit-learn's estimators as a probe."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.utils import get_tags

from placeprobe.arrays import Floats
from placeprobe.errors import ConfigError
from placeprobe.probing.probes.probe import Block, Fitted, Fold, Probe
from placeprobe.probing.tasks.task import Task


class Estimator(Probe):
    """Each fit gets a fresh copy, and the seed for any `random_state` that is not set."""

    estimator: Any
    #: Give a regressor targets of variance 1. A region's points differ by less than SVR's margin.
    scales_targets: bool = False

    def require_suits(self, name: str, task: Task) -> None:
        if not all(hasattr(self.estimator, m) for m in ("fit", "predict", "get_params")):
            raise ConfigError(f"probe: {self.estimator!r} is not a scikit-learn estimator.")
        if isinstance(self.estimator, type):
            raise ConfigError(f"probe: give an instance, as in {self.estimator.__name__}().")
        if is_classifier(self.estimator) and not task.has_classes:
            raise ConfigError(f"probe: the task {name} predicts numbers. Give a regressor.")

    def fit(self, folds: Iterable[Fold], block: Block) -> list[Fitted]:
        fitted = []
        for fold in folds:
            train, test = fold.centred()
            guesses = []
            for targets in fold.targets:
                mean, scale = self._scaling(targets)
                scaled = self._predict(train, (targets - mean) / scale, test, block.seed)
                guesses.append(mean + scale * scaled)
            fitted.append(Fitted.direct(np.stack(guesses)))
        return fitted

    def _scaling(self, targets: Floats) -> tuple[Floats | float, float]:
        """One scale serves all columns, so that distances keep their proportions."""
        if not self.scales_targets or is_classifier(self.estimator):
            return 0.0, 1.0
        return targets.mean(axis=0), float(np.sqrt(targets.var(axis=0).mean())) or 1.0

    def _predict(self, train: Floats, targets: Floats, test: Floats, seed: int) -> Floats:
        model, width = clone(self.estimator), targets.shape[1]
        unset = (k for k, v in model.get_params().items() if "random_state" in k and v is None)
        model.set_params(**dict.fromkeys(unset, seed))
        train, test = train.copy(), test.copy()  # An estimator may work in place.
        if width == 1:
            return model.fit(train, targets[:, 0]).predict(test).reshape(-1, 1)
        if is_classifier(model):
            return np.eye(width)[model.fit(train, targets.argmax(axis=1)).predict(test).ravel()]
        if not get_tags(model).target_tags.multi_output:
            model = MultiOutputRegressor(model)
        return model.fit(train, targets).predict(test)
