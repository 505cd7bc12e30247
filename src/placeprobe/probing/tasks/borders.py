"""Do they share a border? The paper's way: ordered pairs, split at random."""

import numpy as np

from placeprobe.arrays import Floats, Ints, Mask
from placeprobe.places.dataset import Dataset
from placeprobe.probing.splits import Split, draw_folds
from placeprobe.probing.tasks.pairs import PairTask, with_negatives
from placeprobe.probing.tasks.task import Examples

#: The paper's 500 other pairs, for the 638 ordered pairs of the built-in neighbours.
NEGATIVES_PER_POSITIVE = 500 / 638


class OrderedPairs(PairTask):
    kind = "borders"

    #: The paper makes one 80/20 split of the pairs, whatever folds a dataset has.
    uses_folds: bool | None = None

    @property
    def meaning(self) -> str:
        return "the share of pairs that the MLP rightly calls neighbours or not."

    def examples(self, dataset: Dataset, split: Split, seed: int) -> Examples:
        assert dataset.borders is not None
        positives = np.concatenate([dataset.borders, dataset.borders[:, ::-1]])
        count = round(len(positives) * NEGATIVES_PER_POSITIVE)
        weights = np.ones(len(dataset.places))
        rows, labels = with_negatives(positives, count, weights, ordered=True, seed=seed)
        folds = split.folds if self.uses_folds else None
        return Examples(rows, labels, draw_folds(np.arange(len(rows)), folds, seed))

    def features(self, vectors: Floats, rows: Ints, train: Mask) -> Floats:
        return vectors[rows].reshape(len(rows), -1)
