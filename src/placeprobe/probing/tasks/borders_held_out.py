"""Do they share a border? With no credit for knowing who has many neighbours."""

import numpy as np

from placeprobe.arrays import Floats, Ints, Mask, is_sparse
from placeprobe.places.dataset import Dataset
from placeprobe.probing.chance import stream
from placeprobe.probing.scaling import standardiser
from placeprobe.probing.splits import FEWEST, Split, draw_folds, groups_of
from placeprobe.probing.tasks.pairs import PairTask, with_negatives
from placeprobe.probing.tasks.task import Examples


class HeldOutPairs(PairTask):
    kind = "held-out-borders"

    def examples(self, dataset: Dataset, split: Split, seed: int) -> Examples:
        borders, places = dataset.borders, dataset.places
        assert borders is not None
        degrees = np.bincount(borders.ravel(), minlength=len(places)).astype(float)
        rows, labels = self.pairs(borders, degrees, seed)
        # A pair across two folds is trained on in neither, and tested in one of them.
        side = stream("tested end", seed).integers(2, size=len(rows))
        tested_end = rows[np.arange(len(rows)), side]
        folds = draw_folds(groups_of(places, split.together), split.folds or FEWEST, seed)
        splits = [
            (train[rows[:, 0]] & train[rows[:, 1]], test[tested_end]) for train, test in folds
        ]
        return Examples(rows, labels, splits)

    def pairs(self, borders: Ints, degrees: Floats, seed: int) -> tuple[Ints, Floats]:
        """The pairs to ask about, and which of them are neighbours."""
        return with_negatives(borders, len(borders), degrees, ordered=False, seed=seed)

    def features(self, vectors: Floats, rows: Ints, train: Mask) -> Floats:
        if is_sparse(vectors):
            return vectors[rows[:, 0]].multiply(vectors[rows[:, 1]])  # type: ignore[attr-defined]
        return standardiser(vectors[np.unique(rows[train])])(vectors[rows]).prod(axis=1)
