"""The grid of the toy study: experiments, and blocks of their seeds."""

from dataclasses import dataclass
from typing import Any

from placeprobe.errors import ConfigError, PlaceprobeError
from placeprobe.studies.nplm.settings import Experiment, NplmSettings
from placeprobe.studies.nplm.steps.corpus import load_corpus, own_texts, texts_digest
from placeprobe.studies.nplm.steps.recipes import Training
from placeprobe.text import file_stems
from placeprobe.toy.corpus import read_text
from placeprobe.workflow.grid import Grid


@dataclass(frozen=True)
class SeedBlock:
    """Some of an experiment's seeds, which one job trains together."""

    name: str
    stem: str  # for file names
    experiment: Experiment  # with all its seeds
    piece: Training


class NplmGrid(Grid):
    name, traces = "nplm", [Training.folder]
    public = ["nplm.md", "nplm/runs.csv", "nplm/figures", "nplm/vectors"]
    settings: NplmSettings

    @property
    def experiments(self) -> list[str]:
        return list(self.settings.only or self.settings.experiments)

    def blocks_of_seeds(self, name: str) -> list[list[int]]:
        seeds, size = self.settings.experiments[name].seeds, self.settings.seeds_per_job
        return [seeds[start : start + size] for start in range(0, len(seeds), size)]

    def block(self, name: str, seeds: list[int]) -> SeedBlock:
        experiments = self.settings.experiments
        block = experiments[name].model_copy(update={"seeds": seeds})
        try:
            words = len(load_corpus(block).vocabulary)
        except PlaceprobeError as error:
            raise ConfigError(f"nplm.experiments.{name}: {error}") from None
        for path in own_texts(block):
            self.stages.pin_text(path, read_text(path))
        stem = file_stems({each: each for each in experiments})[name]
        return SeedBlock(name, stem, experiments[name], Training(block, texts_digest(block), words))

    def study(self, **parts: Any) -> list[SeedBlock]:
        return parts["blocks"]
