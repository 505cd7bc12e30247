"""Dividing examples into training and test sets."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from placeprobe.arrays import Ints, Mask
from placeprobe.errors import ConfigError
from placeprobe.probing.chance import stream

#: The training and the test examples, as two masks.
Sides = tuple[Mask, Mask]

TEST_SHARE = 0.2
FEWEST = 5


@dataclass(frozen=True)
class Split:
    name: str = "random"
    together: str = "row"  # what stays on one side: see `groups_of`
    folds: int | None = None  # None is one 80/20 split

    @property
    def title(self) -> str:
        return "random split" if self.name == "random" else "countries held out"

    def lacks(self, places: pd.DataFrame) -> str | None:
        """Why these places cannot be split so, if they cannot."""
        countries = places["country"].nunique() if "country" in places else 0
        if self.together == "country" and countries < (self.folds or FEWEST):
            return f"its places are not in {self.folds} or more known countries"
        return None


def groups_of(places: pd.DataFrame, together: str) -> Ints:
    """Number the places by "row", "name" or "country". A place with no country gets -1."""
    if together == "row":
        return np.arange(len(places))
    return pd.factorize(places[together], sort=True)[0]


def draw_folds(groups: Ints, folds: int | None, seed: int) -> list[Sides]:
    """Shuffled folds that keep each group on one side, or with None one 80/20 split.

    Examples of group -1 are on neither side.
    """
    sizes = np.bincount(groups[groups >= 0])
    if len(sizes) < (needed := folds or FEWEST):
        split = f"{folds} folds need" if folds else "an 80/20 split needs"
        raise ConfigError(
            f"too few places: {split} at least {needed} that can be kept apart, and there are "
            f"{len(sizes)}. Add places{', or lower `folds`' if folds else ''}."
        )
    order = stream("split", seed).permutation(len(sizes))
    if folds is None:
        test = np.isin(groups, order[: math.ceil(TEST_SHARE * len(sizes))])
        return [(~test & (groups >= 0), test)]
    fold_of, filled = np.empty(len(sizes), int), [0] * folds
    for group in order:
        fold_of[group] = emptiest = filled.index(min(filled))
        filled[emptiest] += sizes[group]
    assigned = np.where(groups >= 0, fold_of[groups], -1)
    return [((assigned != fold) & (assigned >= 0), assigned == fold) for fold in range(folds)]
