"""The axes of the World benchmark. Its prompt, pooling, layer and split are the published ones."""

from dataclasses import dataclass

from placeprobe.config import Config
from placeprobe.config.strict import StrictSettings
from placeprobe.errors import ConfigError
from placeprobe.pieces.fits import Fit, Validation
from placeprobe.places.dataset import DatasetEntry
from placeprobe.places.download import is_world_table
from placeprobe.probing.protocols import Design
from placeprobe.probing.splits import Split
from placeprobe.scoring.study import Comparison, Trial
from placeprobe.studies.strict.grid import StrictGrid
from placeprobe.workflow.stages import Stages

DATASET, PROMPT, SEED = "world", "Where is {name} in the world?", 0


@dataclass(frozen=True)
class Sweep:
    """Each of a model's layers, on the test rows and within the training rows."""

    model: str
    test: Fit
    validation: Fit


@dataclass(frozen=True)
class World:
    comparison: Comparison
    sweeps: list[Sweep]
    is_published_table: bool
    bootstrap: int


class WorldGrid(StrictGrid):
    name = "world"
    is_on_page = True
    public = ["world.md", "world/scores.csv", "world/figures"]

    def __init__(self, stages: Stages, without: frozenset[str] = frozenset()) -> None:
        user = stages.config
        entry = user.dataset_catalog.get(DATASET, DatasetEntry())
        strict = StrictSettings(
            splits=["is_test"], baselines=["spelling", "constant"], bootstrap=user.strict.bootstrap
        )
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
            "strict": strict,
        }
        super().__init__(stages.under(user.model_copy(update=fixed), "World"), without)

    @classmethod
    def is_set_up(cls, config: Config) -> bool:
        """Planning it may download its table."""
        return "results/world.md" in config.targets

    @property
    def design(self) -> Design:
        designs = self.designs(DATASET)
        if not (designs and designs[0].split.fixed):
            reasons = [each.reason for each in self.left_out(DATASET)]
            why = reasons[0] if reasons else "its is_test is not true or false"
            raise ConfigError(
                f"dataset_catalog.world cannot serve for results/world.md, as {why}. Give "
                "world_place.csv as its `source`, or remove the entry to have that downloaded."
            )
        return designs[0]

    def last_layer(self, model: str) -> Trial:
        return self.trial(model, DATASET, "mean", self.design, SEED)

    def sweep(self, model: str) -> Sweep:
        (test,) = self.trial(model, DATASET, "mean", self.design, SEED, sweep=True).fits
        fifth = Split(together="name")
        return Sweep(model, test, test.real_as(Validation, split=fifth, within=test.split))

    def world(self, trials: list[Trial], sweeps: list[Sweep]) -> World:
        entry, probes = self.config.dataset(DATASET), {t.probe: t.fits[0].probe for t in trials}
        is_whole = not (entry.where or entry.min_population)
        is_published = is_whole and is_world_table(entry.location())
        comparison = self.comparison(trials, {DATASET}, probes)
        return World(comparison, sweeps, is_published, self.config.strict.bootstrap)
