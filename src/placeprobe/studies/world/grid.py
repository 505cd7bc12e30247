"""The grid of the World benchmark. Its prompt, pooling, layer and split are the published ones."""

from dataclasses import dataclass
from typing import Any

from placeprobe.config import Config
from placeprobe.config.strict import StrictSettings
from placeprobe.errors import ConfigError
from placeprobe.pieces.fits import Fit, Validation
from placeprobe.places.dataset import DatasetEntry
from placeprobe.places.download import is_world_table
from placeprobe.probing.protocols import Design
from placeprobe.probing.splits import Split
from placeprobe.scoring.study import ProbingStudy, Trial
from placeprobe.workflow.grid import ProbingGrid
from placeprobe.workflow.stages import Stages

DATASET, PROMPT, SEED = "world", "Where is {name} in the world?", 0


@dataclass(frozen=True)
class Sweep:
    """A probe on each of a model's layers, scored on the test rows and on a validation split."""

    model: str
    test: Fit
    validation: Fit


@dataclass(frozen=True)
class World(ProbingStudy):
    sweeps: list[Sweep]
    is_published_table: bool


class WorldGrid(ProbingGrid):
    name, study_class, is_on_page = "world", World, True
    public = ["world.md", "world/scores.csv", "world/figures"]

    def __init__(self, stages: Stages, without: frozenset[str] = frozenset()) -> None:
        user = stages.config
        entry = user.dataset_catalog.get(DATASET, DatasetEntry())
        fixed = {
            "datasets": [DATASET],
            "dataset_catalog": {DATASET: entry.model_copy(update={"contexts": None})},
            "contexts": [PROMPT],
            "layers": [-1],
            "pooling": "last",
            "tasks": ["degrees"],
            "controls": 0,
            "seeds": [SEED],
            "common_places": False,
            "strict": StrictSettings(splits=["is_test"], bootstrap=user.strict.bootstrap),
        }
        super().__init__(stages.under(user.model_copy(update=fixed), "World"), without)

    @classmethod
    def is_set_up(cls, config: Config) -> bool:
        """Plan this study only on request, because planning it may download its table."""
        return "results/world.md" in config.targets

    @property
    def model_names(self) -> list[str]:
        return list(dict.fromkeys([*self.config.models, "spelling", "constant"]))

    def candidates(self, dataset: str) -> list[Design]:
        return self.strict_designs(dataset, "degrees")

    @property
    def design(self) -> Design:
        designs = self.designs(DATASET)
        if not (designs and designs[0].split.fixed):
            reasons = [each.reason for each in self.left_out(DATASET)]
            why = reasons[0] if reasons else "its column is_test is not true or false in every row"
            raise ConfigError(
                f"dataset_catalog.world cannot be used for results/world.md, as {why}. Give "
                "world_place.csv as its `source`, or remove the entry to have that downloaded."
            )
        return designs[0]

    def last_layer(self, model: str) -> Trial:
        return self.strict_trial(model, DATASET, self.design, SEED)

    def sweep(self, model: str) -> Sweep:
        (test,) = self.strict_trial(model, DATASET, self.design, SEED, sweep=True).fits
        fifth = Split(together="name")
        return Sweep(model, test, test.real_as(Validation, split=fifth, within=test.split))

    def study(self, **parts: Any) -> World:
        entry = self.config.dataset(DATASET)
        is_whole = not (entry.where or entry.min_population)
        is_published = is_whole and is_world_table(entry.location())
        return super().study(is_published_table=is_published, **parts)
