"""The constant baseline, which ignores the vectors."""

import numpy as np

from placeprobe.arrays import Floats
from placeprobe.probing.probes.probe import Probe


class TrainingMean(Probe):
    """A probe that always predicts the mean of the training targets."""

    def predict(self, train: Floats, targets: Floats, test: Floats) -> Floats:
        return np.tile(targets.mean(axis=0), (len(test), 1))
