"""Dividing examples into training and test sets."""

import math
import warnings
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd

from placeprobe.arrays import Ints, Mask
from placeprobe.errors import ConfigError
from placeprobe.probing.chance import stream
from placeprobe.text import plural

#: The training and the test examples, as two masks.
Sides = tuple[Mask, Mask]

TEST_SHARE = 0.2
FEWEST = 5
#: How a column marks the test rows and the training rows.
MARKS = dict.fromkeys(["true", "t", "yes", "y", "1", "1.0", "test"], True)
MARKS |= dict.fromkeys(["false", "f", "no", "n", "0", "0.0", "train"], False)


@dataclass(frozen=True)
class Split:
    name: str = "random"  # or a column's
    together: str = "row"  # what stays on one side: see `groups_of`
    folds: int | None = None  # None is one 80/20 split
    fixed: Literal[True] | None = None  # the column marks the test rows

    @classmethod
    def strict(cls, name: str, places: pd.DataFrame, folds: int) -> Self:
        if name == "random":
            return cls(name, "name", folds)
        marks = set(places[name].dropna().astype(str).str.lower()) if name in places else set()
        strays = sorted(marks - MARKS.keys())
        if strays and ({"true", "false"} <= marks or {"test", "train"} <= marks):
            raise ConfigError(
                f"strict.splits: {name} marks test and training rows, but also holds {strays[:5]}. "
                "Mark those rows as one or the other, or empty their cells to leave them out."
            )
        is_fixed = name != "country" and marks and not strays
        if is_fixed and places[name].dropna().astype(str).str.lower().map(MARKS).mean() > 0.5:
            warnings.warn(
                f"strict.splits: {name} marks most rows as test rows, which are those with true, "
                "yes or 1. If it marks the training rows, write `train` and `test` in it.",
                stacklevel=1,
            )
        return cls(name, name, folds, True if is_fixed else None)

    @property
    def column(self) -> str | None:
        return None if self.name == "random" else self.name

    @property
    def held_out(self) -> str | None:
        """The column whose groups are held out."""
        return None if self.fixed else self.column

    @property
    def title(self) -> str:
        if self.held_out:
            return f"{plural(self.held_out)} held out"
        return f"tested on {self.name}" if self.fixed else "random split"

    def lacks(self, places: pd.DataFrame) -> str | None:
        """Why these places cannot be split so, if they cannot."""
        if self.column and self.column not in places:
            return f"it has no {self.column} column"
        if self.held_out and places[self.held_out].nunique() < (self.folds or FEWEST):
            return f"its places are not in {self.folds} or more known {plural(self.held_out)}"
        if self.fixed and min(side.sum() for side in self.sides(places, 0)[0]) < FEWEST:
            return f"{self.name} leaves fewer than {FEWEST} places for training or for testing"
        return None

    def sides(self, places: pd.DataFrame, seed: int) -> list[Sides]:
        """A place with no value in the column is on neither side."""
        if self.fixed:
            marks = places[self.name].astype(str).str.lower().map(MARKS)
            return [(marks.eq(False).to_numpy(), marks.eq(True).to_numpy())]
        if self.held_out:
            return draw_folds(pd.factorize(places[self.name], sort=True)[0], self.folds, seed)
        return draw_folds(groups_of(places, self.together), self.folds, seed)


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
