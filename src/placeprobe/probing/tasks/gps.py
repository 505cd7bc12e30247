"""Tasks that predict a place's latitude and longitude as two numbers in degrees."""

from typing import ClassVar, Self

import numpy as np
import pandas as pd

from placeprobe.arrays import Floats
from placeprobe.places.dataset import Dataset
from placeprobe.places.sphere import astride_180, distance_km, longitude_span, to_points
from placeprobe.probing.tasks.task import PlaceTask


class InDegrees(PlaceTask):
    """The base class of tasks whose targets are latitude and longitude in degrees."""

    columns = ("latitude", "longitude")

    #: The longitude at which the target wraps around by 360°. None means the 180th meridian.
    jump: float | None = None

    def suited_to(self, places: pd.DataFrame) -> Self:
        """Move the wrap-around into the widest gap between places, if they straddle 180°.

        No probe could fit a target that jumps by 360° in the middle of the region.
        """
        if not astride_180(places):
            return self
        west, east = longitude_span(places["longitude"])
        return self.model_copy(update={"jump": (west + east - 360) / 2})

    def targets(self, places: pd.DataFrame) -> Floats:
        return self._continuous(places[["latitude", "longitude"]].to_numpy(float))

    def readable(self, values: Floats) -> dict[str, Floats]:
        latitude, longitude = values.T
        if self.jump is not None:
            longitude = np.where(longitude > 180, longitude - 360, longitude)
        return {"latitude": latitude, "longitude": longitude}

    def truth_and_guess(self, predictions: pd.DataFrame) -> tuple[Floats, Floats]:
        truth, guess = super().truth_and_guess(predictions)
        return self._continuous(truth), self._continuous(guess)

    def _continuous(self, degrees: Floats) -> Floats:
        """Add 360 to the longitudes west of `jump`, so that 175° W becomes 185."""
        if self.jump is None:
            return degrees
        latitude, longitude = degrees.T
        return np.stack([latitude, np.where(longitude < self.jump, longitude + 360, longitude)], 1)


class Degrees(InDegrees):
    """The paper's GPS task, scored by the mean great-circle error in km."""

    kind = "gps"
    title = "GPS"
    question = "Where is each place?"
    metric = "km"
    unit = "km"
    meaning: ClassVar[str] = "the mean distance from the true position, in km."

    def values(self, truth: Floats, predicted: Floats) -> Floats:
        return distance_km(to_points(**self.readable(truth)), to_points(**self.readable(predicted)))


class ExplainedDegrees(InDegrees):
    """Position scored as in published work: the mean of the R² of latitude and of longitude."""

    kind = "degrees"
    title = "Degrees"
    question = "What are each place's latitude and longitude?"
    metric = "r2"
    unit = "R²"
    digits = 3
    higher_is_better = True
    is_relative = True

    def lacks(self, dataset: Dataset) -> str | None:
        varies = np.ptp(self.targets(dataset.places), axis=0).all()
        return None if varies else "all its places have one latitude or one longitude"

    def values(self, truth: Floats, predicted: Floats) -> Floats:
        return 1 - ((truth - predicted) ** 2 / truth.var(axis=0)).mean(axis=1)
