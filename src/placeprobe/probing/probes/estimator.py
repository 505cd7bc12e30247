"""An adapter that makes any scikit-learn estimator a probe."""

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
    """A probe that clones an estimator for each fit, and seeds any unset `random_state`."""

    estimator: Any
    #: Whether to standardise a regressor's targets. Without this, the positions within a small
    #: region can differ by less than a tolerance such as SVR's epsilon, and nothing is learnt.
    scales_targets: bool = False

    def require_suits(self, name: str, task: Task) -> None:
        """Refuse anything but an estimator instance that can be fitted to the task `name`."""
        if not all(hasattr(self.estimator, m) for m in ("fit", "predict", "get_params")):
            raise ConfigError(f"probe: {self.estimator!r} is not a scikit-learn estimator.")
        if isinstance(self.estimator, type):
            raise ConfigError(f"probe: give an instance, as in {self.estimator.__name__}().")
        if is_classifier(self.estimator) and not task.has_classes:
            raise ConfigError(f"probe: the task {name} predicts numbers. Give a regressor.")

    def fit_fold(self, fold: Fold, block: Block) -> Fitted:
        (train, test), guesses = fold.centred(), []
        for targets in fold.targets:
            mean, scale = 0.0, 1.0
            if self.scales_targets and not is_classifier(self.estimator):
                # All columns share one scale, so that distances keep their proportions.
                mean, scale = targets.mean(axis=0), float(np.sqrt(targets.var(axis=0).mean())) or 1
            scaled = self._predict(train, (targets - mean) / scale, test, block.seed)
            guesses.append(mean + scale * scaled)
        return Fitted(np.stack(guesses))

    def _predict(self, train: Floats, targets: Floats, test: Floats, seed: int) -> Floats:
        model, width = clone(self.estimator), targets.shape[1]
        unset = (k for k, v in model.get_params().items() if "random_state" in k and v is None)
        model.set_params(**dict.fromkeys(unset, seed))
        train, test = train.copy(), test.copy()  # An estimator may modify its input.
        if width == 1:
            return model.fit(train, targets[:, 0]).predict(test).reshape(-1, 1)
        if is_classifier(model):
            return np.eye(width)[model.fit(train, targets.argmax(axis=1)).predict(test).ravel()]
        if not get_tags(model).target_tags.multi_output:
            model = MultiOutputRegressor(model)
        return model.fit(train, targets).predict(test)
