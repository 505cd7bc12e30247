"""Any column of a table as the target: a number, or a class."""

import warnings
from dataclasses import replace
from typing import Annotated, Self

import numpy as np
import pandas as pd
from pydantic import Field

from placeprobe.arrays import Floats
from placeprobe.errors import ConfigError
from placeprobe.places.columns import Column, label
from placeprobe.places.dataset import Dataset
from placeprobe.probing.fit import RESERVED_COLUMNS
from placeprobe.probing.metrics import r2
from placeprobe.probing.splits import FEWEST, Split
from placeprobe.probing.tasks.task import Examples, PlaceTask
from placeprobe.settings import Text, one_of


class ColumnTask(PlaceTask):
    strict_only = True

    column: Text
    label: Text | None = None

    @property
    def title(self) -> str:  # type: ignore[override]
        return self.label or self.column

    @property
    def columns(self) -> tuple[str, ...]:  # type: ignore[override]
        is_taken = self.column in RESERVED_COLUMNS or self.column.startswith("predicted_")
        return (f"target_{self.column}" if is_taken else self.column,)

    def untitled(self) -> Self:
        return self.model_copy(update={"label": None})

    def lacks(self, dataset: Dataset) -> str | None:
        if self.column not in dataset.places:
            return f"it has no {self.column} column"
        known = dataset.places[self.column].dropna()
        if len(known) < FEWEST:
            return f"fewer than {FEWEST} of its places have a {self.column}"
        return f"all its places have one {self.column}" if known.nunique() == 1 else None


class Number(ColumnTask):
    metric = "mse"
    is_squared = True

    measure: Text | None = Field(default=None, alias="unit")
    scale: Annotated[str, one_of(["linear", "log"])] = "linear"

    @property
    def unit(self) -> str:  # type: ignore[override]
        if self.scale == "log":
            return "MSE of log10"
        return f"MSE in ({self.measure})²" if self.measure else "MSE"

    @property
    def reads(self) -> list[Column]:
        return [Column(self.column, is_number=True)]

    def untitled(self) -> Self:
        return self.model_copy(update={"label": None, "measure": None})

    def targets(self, places: pd.DataFrame) -> Floats:
        values = places[[self.column]].to_numpy(float, na_value=np.nan)
        if self.scale == "linear":
            return values
        if len(rows := np.flatnonzero(values <= 0)):
            raise ConfigError(
                f"{places['name'].iloc[rows[0]]} has {values[rows[0], 0]:g} as its {self.column}, "
                "which has no logarithm. Drop the task's `scale: log`, or empty such cells."
            )
        return np.log10(values)

    def readable(self, values: Floats) -> dict[str, Floats]:
        return super().readable(10**values if self.scale == "log" else values)

    def values(self, truth: Floats, predicted: Floats) -> Floats:
        return (truth - predicted)[:, 0] ** 2

    def further_metrics(self, truth: Floats, predicted: Floats, real: bool) -> dict[str, float]:
        return {"r2": r2(truth, predicted)}


class Class(ColumnTask):
    metric = "accuracy"
    unit = "accuracy"
    digits = 3
    higher_is_better = True

    rare: Annotated[str, one_of(["refuse", "skip"])] = "refuse"

    @property
    def has_classes(self) -> bool:
        return True

    @property
    def reads(self) -> list[Column]:
        return [Column(self.column)]

    def targets(self, places: pd.DataFrame) -> Floats:
        """Each place's class, by its number."""
        codes = pd.factorize(places[self.column], sort=True)[0]
        return np.where(codes < 0, np.nan, codes)[:, None]

    def examples(self, dataset: Dataset, split: Split, seed: int) -> Examples:
        classes = dataset.places[self.column].map(label, na_action="ignore")
        # Under a fixed split, no test row has a say in which classes there are.
        counted = classes[split.sides(dataset.places, seed)[0][0]] if split.fixed else classes
        sizes = counted.value_counts().reindex(sorted(classes.dropna().unique()), fill_value=0)
        labels = self._common(sizes, split)
        if skipped := (classes.notna() & ~classes.isin(labels)).sum():
            message = f"{skipped:,} places have a rare {self.column}, and are left out of its task."
            warnings.warn(message, stacklevel=1)
        members = classes.to_numpy(object)[:, None] == np.array(labels, object)
        targets = np.where(members.any(axis=1, keepdims=True), members, np.nan)
        return replace(super().examples(dataset, split, seed), targets=targets, labels=labels)

    def readable(self, values: Floats) -> dict[str, Floats]:
        return super().readable(values.argmax(axis=1)[:, None])

    def values(self, truth: Floats, predicted: Floats) -> Floats:
        return (truth.argmax(axis=1) == predicted.argmax(axis=1)).astype(float)

    def _common(self, sizes: pd.Series, split: Split) -> list[str]:
        least = split.folds or FEWEST
        need = f"{least} training places" if split.fixed else f"{least} folds"
        rare, common = sizes[sizes < least], sizes[sizes >= least]
        if len(common) < 2:
            raise ConfigError(
                f"fewer than two classes of {self.column} are large enough for {need}. "
                "Merge classes or add places. For a quantity, use `kind: number`."
            )
        if len(rare) and self.rare == "refuse":
            shown = ", ".join(f"{name!r} ({size})" for name, size in rare.head(5).items())
            raise ConfigError(
                f"{len(rare)} of the {len(sizes)} classes of {self.column} are too rare for "
                f"{need}, such as {shown}. Merge them, or leave out their places with "
                "`rare: skip` in the task's entry."
            )
        return list(common.index)
