"""Dividing examples into training and test sets."""

import math
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd

from placeprobe.arrays import Ints, Mask
from placeprobe.errors import ConfigError, warn
from placeprobe.probing.chance import stream
from placeprobe.text import plural

#: One fold: a mask of the training examples and a mask of the test examples.
Sides = tuple[Mask, Mask]

TEST_SHARE = 0.2
#: The minimum number of places or groups in a split, and the number of folds if none is given.
MIN_PLACES = 5
#: The values by which a column can mark a row as a test row (True) or a training row (False).
MARKS = dict.fromkeys(["true", "t", "yes", "y", "1", "1.0", "test"], True)
MARKS |= dict.fromkeys(["false", "f", "no", "n", "0", "0.0", "train"], False)


@dataclass(frozen=True)
class Split:
    """A way of dividing places into training and test sets.

    A split is random, or holds out whole groups of a column such as `country`, or is fixed by a
    column that marks the test rows.
    """

    name: str = "random"  # "random", or the name of a column
    together: str = "row"  # places that share this are never separated: see `groups_of`
    folds: int | None = None  # None means a single 80/20 split
    fixed: Literal[True] | None = None  # True if the column marks the test rows

    @classmethod
    def strict(cls, name: str, places: pd.DataFrame, folds: int) -> Self:
        """Return the strict protocol's split for an entry `name` of `strict.splits`.

        The split is fixed if the column `name` holds only values such as true and false.
        """
        if name == "random":
            return cls(name, "name", folds)
        cells = places.get(name, pd.Series()).dropna().astype(str).str.lower()
        marks = set(cells)
        other_values = sorted(marks - MARKS.keys())
        if other_values and ({"true", "false"} <= marks or {"test", "train"} <= marks):
            raise ConfigError(
                f"strict.splits: {name} marks test and training rows, but also holds "
                f"{other_values[:5]}. Mark those rows as one or the other, or empty their cells "
                "to leave them out."
            )
        is_fixed = name != "country" and marks and not other_values
        if is_fixed and cells.map(MARKS).mean() > 0.5:
            warn(
                f"strict.splits: {name} marks most rows as test rows, because true, yes and 1 mean "
                "a test row. If it is meant to mark training rows, write `train` and `test` in it."
            )
        return cls(name, name, folds, True if is_fixed else None)

    @property
    def column(self) -> str | None:
        """Return the column that the split is based on, or None for a random split."""
        return None if self.name == "random" else self.name

    @property
    def held_out(self) -> str | None:
        """Return the column whose groups are held out, or None for a random or fixed split."""
        return None if self.fixed else self.column

    @property
    def title(self) -> str:
        if self.held_out:
            return f"{plural(self.held_out)} held out"
        return f"tested on {self.name}" if self.fixed else "random split"

    def lacks(self, places: pd.DataFrame) -> str | None:
        """Return the reason why these places cannot be split this way, or None if they can."""
        if self.column and self.column not in places:
            return f"it has no {self.column} column"
        if self.held_out and places[self.held_out].nunique() < (self.folds or MIN_PLACES):
            return f"its places are not in {self.folds} or more known {plural(self.held_out)}"
        if self.fixed and min(side.sum() for side in self.sides(places, 0)[0]) < MIN_PLACES:
            return f"{self.name} leaves fewer than {MIN_PLACES} places for training or for testing"
        return None

    def sides(self, places: pd.DataFrame, seed: int) -> list[Sides]:
        """Return each fold's training and test masks. A place with an empty cell is in neither."""
        if self.fixed:
            marks = places[self.name].astype(str).str.lower().map(MARKS)
            return [(marks.eq(False).to_numpy(), marks.eq(True).to_numpy())]
        if self.held_out:
            return draw_folds(pd.factorize(places[self.name], sort=True)[0], self.folds, seed)
        return draw_folds(groups_of(places, self.together), self.folds, seed)


def groups_of(places: pd.DataFrame, together: str) -> Ints:
    """Return a group number for each place, from its value in the column `together`.

    A place with no value gets -1. With "row", each place is a group of its own.
    """
    if together == "row":
        return np.arange(len(places))
    return pd.factorize(places[together], sort=True)[0]


def draw_folds(groups: Ints, folds: int | None, seed: int) -> list[Sides]:
    """Return shuffled folds that never separate a group, or one 80/20 split if `folds` is None.

    Examples in group -1 are in neither the training set nor the test set.
    """
    sizes = np.bincount(groups[groups >= 0])
    if len(sizes) < (needed := folds or MIN_PLACES):
        split = f"{folds} folds need" if folds else "an 80/20 split needs"
        raise ConfigError(
            f"too few places: {split} at least {needed} places or groups of places, and there are "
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
