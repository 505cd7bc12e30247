"""How many people live there? A population of 0 means that it is not known."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from placeprobe.arrays import Floats
from placeprobe.probing.metrics import proximity_error, r2
from placeprobe.probing.splits import FEWEST
from placeprobe.probing.tasks.task import PlaceTask

if TYPE_CHECKING:
    from placeprobe.places.dataset import Dataset


class Population(PlaceTask):
    metric = "mse"

    def lacks(self, dataset: "Dataset") -> str | None:
        if "population" not in dataset.places:
            return "it has no population column"
        if (dataset.places["population"] > 0).sum() < FEWEST:
            return f"fewer than {FEWEST} of its places have a population"
        return None

    def targets(self, places: pd.DataFrame) -> Floats:
        people = places[["population"]].to_numpy(float, na_value=np.nan)
        return np.where(people > 0, people / self.population_unit, np.nan)

    def columns(self, values: Floats) -> dict[str, Floats]:
        return {"population": values[:, 0] * self.population_unit}

    def values(self, truth: Floats, predicted: Floats) -> Floats:
        return (truth - predicted)[:, 0] ** 2


class LogPopulation(Population):
    def targets(self, places: pd.DataFrame) -> Floats:
        return np.log10(super().targets(places))

    def columns(self, values: Floats) -> dict[str, Floats]:
        return super().columns(10**values)

    def further_metrics(self, truth: Floats, predicted: Floats, real: bool) -> dict[str, float]:
        metrics = {"r2": r2(truth, predicted)}
        if real:
            metrics["proximity"] = proximity_error(truth, predicted)
        return metrics
