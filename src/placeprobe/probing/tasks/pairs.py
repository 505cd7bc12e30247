"""The base class of the tasks that ask whether two places share a border."""

import numpy as np

from placeprobe.arrays import Floats
from placeprobe.places.dataset import Dataset
from placeprobe.probing.tasks.task import Task


class PairTask(Task):
    """A binary classification of pairs of places as neighbours or not."""

    title = "Borders"
    question = "Do two places share a border?"
    metric = "accuracy"
    unit = "accuracy"
    digits = 3
    higher_is_better = True
    classifies = True
    places_per_example = 2
    columns = ("border",)

    def lacks(self, dataset: Dataset) -> str | None:
        if dataset.borders is None:
            return "it has neither a `borders` file nor the countries as its places"
        count, bordering = len(dataset.borders), len(np.unique(dataset.borders))
        if min(count, bordering * (bordering - 1) // 2 - count) < 5:
            return "it has fewer than 5 pairs of neighbours, or fewer than 5 other pairs among them"
        return None

    def values(self, truth: Floats, predicted: Floats) -> Floats:
        return ((predicted > 0.5) == (truth > 0.5))[:, 0].astype(float)
