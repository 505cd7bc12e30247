"""The strict protocol's pieces, read once for all its tables and figures."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Generic, TypeVar

import pandas as pd

from placeprobe.places import gazetteer
from placeprobe.places.borders import one_row_per_country
from placeprobe.places.sphere import distance_km, points_of
from placeprobe.reporting.formats import SPLIT_TITLES, TASK_TITLES
from placeprobe.reporting.gather import Index, gather, labels, read_datasets
from placeprobe.reporting.uncertainty import Bootstrap, Estimate, read_examples

Key = TypeVar("Key")

UNITS = {"gps": "km", "population": "MSE of log10", "borders": "accuracy"}


@dataclass(frozen=True)
class Setting(Generic[Key]):
    """A task on a dataset with one split, and the examples of each model or checkpoint."""

    dataset: str
    task: str
    split: str
    places: pd.DataFrame
    bootstrap: Bootstrap
    examples: dict[Key, pd.DataFrame]

    @property
    def title(self) -> str:
        return f"{TASK_TITLES[self.task]}: {self.dataset}, {SPLIT_TITLES[self.split]}"

    @property
    def digits(self) -> int:
        return 0 if self.task == "gps" else 3

    def score(self, model: Key) -> Estimate:
        return self.bootstrap.mean(self.examples[model]["real"])

    def difference(self, first: Key, second: Key) -> Estimate:
        return self.bootstrap.difference(self.examples[first], self.examples[second])

    def best(self, models: list[Key]) -> Key:
        sign = -1 if self.task == "borders" else 1
        return min(models, key=lambda model: sign * self.examples[model]["real"].mean())

    def placed(self, model: Key) -> pd.DataFrame:
        """The places with their prediction and error (`real`) under the lowest seed."""
        examples = self.examples[model]
        first = examples.xs(examples.index.get_level_values("seed").min())
        columns = ["predicted_latitude", "predicted_longitude", "real"]
        return self.places.join(first[columns], how="inner")

    def centre_error(self) -> Estimate | None:
        """The GPS error of answering with the centre of each place's true country."""
        if self.task != "gps" or "country" not in self.places or one_row_per_country(self.places):
            return None
        facts = gazetteer.country_facts()
        known = self.places[self.places["country"].isin(facts.index)]
        if known.empty:
            return None
        km = distance_km(points_of(known), points_of(facts.loc[known["country"]]))
        index = pd.MultiIndex.from_product([[0], known.index], names=["seed", "place"])
        return self.bootstrap.mean(pd.Series(km, index))

    def rows(self, scores: pd.DataFrame) -> pd.DataFrame:
        """This setting's part of a table of scores."""
        wanted = {"dataset": self.dataset, "task": self.task, "split": self.split}
        return scores[scores[list(wanted)].eq(pd.Series(wanted)).all(axis=1)]


class StrictResults:
    def __init__(self, index: Index) -> None:
        self.index, self.labels = index, labels(index)
        self.baselines = [
            model["name"]
            for model in index["models"]
            if not (model["record"] or model["availability"]) or model["options"].get("untrained")
        ]
        scores = gather(index, "scores")
        self.scores = scores[scores["context"] == "mean"]
        entries: dict[tuple[str, str, str], dict[str, list[Index]]] = defaultdict(
            lambda: defaultdict(list)
        )
        for entry in index["fits"]:
            if entry["context"] == "mean" and not entry["each_layer"]:
                key = entry["dataset"], entry["task"], entry["split"]
                entries[key][entry["model"]].append(entry)
        datasets = {name: with_continents(places) for name, places in read_datasets(index).items()}
        self.settings = [
            Setting(
                dataset,
                task,
                split,
                datasets[dataset],
                Bootstrap(datasets[dataset], split, index["bootstrap"]),
                {model: read_examples(pieces) for model, pieces in by_model.items()},
            )
            for (dataset, task, split), by_model in entries.items()
        ]
        self.settings.sort(key=lambda setting: list(UNITS).index(setting.task))
        self.gps = [setting for setting in self.settings if setting.task == "gps"]
        #: The first GPS setting of each dataset, for what is shown once per dataset.
        self.mapped = [
            s for s in self.gps if s is next(t for t in self.gps if t.dataset == s.dataset)
        ]


def with_continents(places: pd.DataFrame) -> pd.DataFrame:
    continents = gazetteer.country_facts()["continent"].to_dict() | {"XK": "Europe"}
    known = places["country"].map(continents) if "country" in places else None
    return places.assign(continent=known).fillna({"continent": "Unknown"})
