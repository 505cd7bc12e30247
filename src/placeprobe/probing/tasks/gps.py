"""Where is it? The paper's way: latitude and longitude as two plain numbers."""

import pandas as pd

from placeprobe.arrays import Floats
from placeprobe.places.sphere import distance_km, to_points
from placeprobe.probing.tasks.task import PlaceTask


class Degrees(PlaceTask):
    metric = "km"

    def targets(self, places: pd.DataFrame) -> Floats:
        return places[["latitude", "longitude"]].to_numpy(float)

    def columns(self, values: Floats) -> dict[str, Floats]:
        return {"latitude": values[:, 0], "longitude": values[:, 1]}

    def values(self, truth: Floats, predicted: Floats) -> Floats:
        return distance_km(to_points(**self.columns(truth)), to_points(**self.columns(predicted)))
