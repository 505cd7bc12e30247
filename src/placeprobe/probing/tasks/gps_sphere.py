"""Tasks that predict a place's position as a point on the unit sphere."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
import pandas as pd

from placeprobe.arrays import Floats
from placeprobe.places.dataset import Dataset
from placeprobe.places.gazetteer import continents_of
from placeprobe.places.sphere import distance_km, points_of, projected, to_degrees
from placeprobe.probing.metrics import proximity_error, r2
from placeprobe.probing.splits import MIN_PLACES, Split, groups_of
from placeprobe.probing.tasks.task import Examples, PlaceTask


class OnSphere(PlaceTask):
    """The base class of tasks whose targets are unit vectors, which are reported in degrees."""

    columns = ("latitude", "longitude")
    width: ClassVar[int] = 3

    def targets(self, places: pd.DataFrame) -> Floats:
        return points_of(places)

    def readable(self, values: Floats) -> dict[str, Floats]:
        return to_degrees(values)


class Sphere(OnSphere):
    """The strict protocol's GPS task, scored by the mean great-circle error in km."""

    title = "GPS"
    question = "Where is each place?"
    metric = "km"
    unit = "km"
    digits = 0
    locates = True
    heading: ClassVar[str] = "Mean km"

    def values(self, truth: Floats, predicted: Floats) -> Floats:
        return distance_km(truth, projected(predicted))

    def further_metrics(self, truth: Floats, predicted: Floats, real: bool) -> dict[str, float]:
        errors = self.values(truth, predicted)
        metrics = {"median_km": float(np.median(errors)), "r2": r2(truth, predicted)}
        if real:
            metrics["proximity"] = proximity_error(truth, projected(predicted))
        return metrics


class BalancedSphere(Sphere):
    """The GPS task with every continent given equal weight in training."""

    kind = "balanced-sphere"

    def examples(self, dataset: Dataset, split: Split, seed: int) -> Examples:
        continents = pd.factorize(continents_of(dataset.places))[0]
        return replace(super().examples(dataset, split, seed), classes=continents)


class WithinCountry(OnSphere):
    """Predict a place's offset from the mean position of its country's training places.

    This tests whether the vectors know more about a place's position than its country.
    """

    kind = "within-country"
    title = "Within the country"
    question = "Where in its country is each place?"
    metric = "r2"
    unit = "R²"
    digits = 3
    higher_is_better = True
    is_relative = True
    only_split = "random"

    def lacks(self, dataset: Dataset) -> str | None:
        if "country" not in dataset.places:
            return "it has no country column"
        if np.isnan(self.targets(dataset.places)).all():
            return f"no country has {MIN_PLACES} or more of its places"
        return None

    def targets(self, places: pd.DataFrame) -> Floats:
        sizes = places["country"].map(places["country"].value_counts()).to_numpy(float)
        return np.where(sizes[:, None] >= MIN_PLACES, points_of(places), np.nan)

    def examples(self, dataset: Dataset, split: Split, seed: int) -> Examples:
        countries = groups_of(dataset.places, "country")
        return replace(super().examples(dataset, split, seed), strata=countries, groups=countries)

    def values(self, truth: Floats, predicted: Floats) -> Floats:
        """Return each place's term of R². Both arrays are offsets from the country's mean."""
        return 1 - ((truth - predicted) ** 2).sum(axis=1) / (truth**2).sum(axis=1).mean()
