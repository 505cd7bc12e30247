"""A task on a dataset with one split, scored example by example."""

from dataclasses import dataclass
from typing import Generic, TypeVar

import pandas as pd

from placeprobe.places import gazetteer
from placeprobe.places.borders import one_row_per_country
from placeprobe.places.sphere import distance_km, points_of
from placeprobe.probing.protocols import Design
from placeprobe.probing.tasks.task import Task
from placeprobe.reporting.uncertainty import Bootstrap, Estimate

Key = TypeVar("Key")


@dataclass(frozen=True)
class Setting(Generic[Key]):
    dataset: str
    design: Design
    places: pd.DataFrame
    bootstrap: Bootstrap
    examples: dict[Key, pd.DataFrame]  # of each model or checkpoint

    @property
    def task(self) -> Task:
        return self.design.task

    @property
    def title(self) -> str:
        return f"{self.task.title}: {self.dataset}, {self.design.split.title}"

    @property
    def title_with_unit(self) -> str:
        return f"{self.title} ({self.task.unit})"

    @property
    def digits(self) -> int | None:
        return self.task.digits

    def score(self, model: Key) -> Estimate:
        return self.bootstrap.mean(self.examples[model]["real"])

    def gain(self, examples: pd.DataFrame) -> Estimate:
        real, control = (self.bootstrap.means(examples[column]) for column in ("real", "control"))
        return Estimate.of(self.task.gain(real, control))

    def difference(self, first: Key, second: Key) -> Estimate:
        return self.bootstrap.difference(self.examples[first], self.examples[second])

    def best(self, models: list[Key]) -> Key:
        choose = max if self.task.higher_is_better else min
        return choose(models, key=lambda model: self.examples[model]["real"].mean())

    def placed(self, model: Key) -> pd.DataFrame:
        """The places with their prediction and error (`real`) under the lowest seed."""
        examples = self.examples[model]
        first = examples.xs(examples.index.get_level_values("seed").min())
        columns = ["predicted_latitude", "predicted_longitude", "real"]
        return self.places.join(first[columns], how="inner")

    def centre_error(self) -> Estimate | None:
        """The error of answering with the centre of each place's true country."""
        places, facts = self.places, gazetteer.country_facts()
        if not self.task.locates or "country" not in places or one_row_per_country(places):
            return None
        known = places[places["country"].isin(facts.index)]
        if known.empty:
            return None
        km = distance_km(points_of(known), points_of(facts.loc[known["country"]]))
        index = pd.MultiIndex.from_product([[0], known.index], names=["seed", "place"])
        return self.bootstrap.mean(pd.Series(km, index))

    def rows(self, scores: pd.DataFrame) -> pd.DataFrame:
        """This setting's part of a table of scores."""
        design = self.design
        wanted = {"dataset": self.dataset, "task": design.name, "split": design.split.name}
        return scores[scores[list(wanted)].eq(pd.Series(wanted)).all(axis=1)]


def with_continents(places: pd.DataFrame) -> pd.DataFrame:
    continents = gazetteer.country_facts()["continent"].to_dict() | {"XK": "Europe"}
    known = places["country"].map(continents) if "country" in places else None
    return places.assign(continent=known).fillna({"continent": "Unknown"})
