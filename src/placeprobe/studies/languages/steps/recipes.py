"""The recipe of a transfer between languages."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from placeprobe.arrays import Floats, Mask
from placeprobe.cost import Cost
from placeprobe.pieces.inputs import Places
from placeprobe.pieces.recipe import DIGESTED_AS, Needs, Recipe
from placeprobe.pieces.vectors import VECTOR_CODE, Average
from placeprobe.probing.probes.probe import Probe, Size
from placeprobe.probing.splits import Split
from placeprobe.text import slug
from placeprobe.vectors.average import distinct


@dataclass(frozen=True)
class LanguageVectors:
    """One model's vectors for the places that have a name in one language."""

    names: list[str]  # of every place, or ""
    vectors: Average

    def rows(self) -> pd.Series:
        """Return the row of the vectors for each place that has a name."""
        names = pd.Series(self.names)[lambda each: each != ""]
        return pd.Series(pd.Index(distinct(names)).get_indexer(names), names.index)

    def facts(self) -> pd.DataFrame:
        """Return for each place whether it is `covered`, and any counts of its name's tokens."""
        rows, per_name = self.rows(), pd.DataFrame(self.vectors.record()["per_name"])
        return per_name.iloc[rows].set_axis(rows.index).reindex(range(len(self.names)))

    def by_place(self) -> Floats:
        rows, stored = self.rows(), np.load(self.vectors.path(".npy"))
        vectors = np.zeros((len(self.names), stored.shape[1]), np.float32)
        vectors[rows.index] = stored[rows]
        return vectors


@dataclass(frozen=True)
class Transfer(Recipe):
    """A probe and its controls, trained in each language and tested in each."""

    rule, folder, suffixes = "transfer", "transfers", (".npy", ".json")
    packages = (*VECTOR_CODE, "places", "probing", "studies/languages/steps")

    places: Places
    names: list[list[str]]
    vectors: list[LanguageVectors] = field(metadata={DIGESTED_AS: "spoken"})  # none for a baseline
    common: list[LanguageVectors]  # A place counts only if each of these has a vector for it.
    split: Split
    probe: Probe
    seed: int
    controls: int
    #: Whether two places share a name only in translation, which changes the folds.
    has_shared_translations: Literal[True] | None = None

    @property
    def name(self) -> str:
        unread = f"{slug(self.probe.kind)}/{self.places.name}"
        subject = self.vectors[0].vectors.subject if self.vectors else unread
        return f"{subject}/{slug(self.split.name)}-seed{self.seed}"

    @property
    def needs(self) -> Needs:
        languages, count, fits = len(self.names), self.places.count, 1 + self.controls
        width = self.vectors[0].vectors.shape[2] if self.vectors else 1
        folds = 1 if self.split.fixed else self.split.folds or 1
        fitting = self.probe.cost_of(Size(count, width, fits, 3, languages * folds))
        holding = languages * count * (12 * width + 60 * fits + 24 * languages + 2000)
        scoring = Cost(holding, languages**2 * count * fits / 2e6)
        return Needs(fitting + scoring, small=count < 1000, disk=8 * languages**2 * count)

    def counted(self) -> Mask:
        covered = [each.facts()["covered"] == 1 for each in self.common]
        return np.all([*(np.array(self.names) != ""), *covered], axis=0)
