"""Where is it? The paper's way: latitude and longitude as two plain numbers."""

import pandas as pd

from placeprobe.arrays import Floats
from placeprobe.places.sphere import distance_km, to_points
from placeprobe.probing.tasks.task import PlaceTask


class Degrees(PlaceTask):
    kind = "gps"
    title = "GPS"
    metric = "km"
    unit = "km"
    columns = ("latitude", "longitude")

    @property
    def meaning(self) -> str:
        return "the mean distance from the true position, in km."

    def targets(self, places: pd.DataFrame) -> Floats:
        return places[["latitude", "longitude"]].to_numpy(float)

    def values(self, truth: Floats, predicted: Floats) -> Floats:
        return distance_km(to_points(**self.readable(truth)), to_points(**self.readable(predicted)))
