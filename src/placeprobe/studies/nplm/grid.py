"""The axes of the toy study."""

from dataclasses import dataclass

from placeprobe.errors import ConfigError, PlaceprobeError
from placeprobe.studies.nplm.settings import Experiment
from placeprobe.studies.nplm.steps.corpus import load_corpus, own_texts, texts_digest
from placeprobe.studies.nplm.steps.recipes import Training
from placeprobe.text import file_stems
from placeprobe.toy.corpus import read_text
from placeprobe.workflow.grid import Grid


@dataclass(frozen=True)
class Stack:
    """Some of an experiment's seeds."""

    name: str
    stem: str  # for file names
    experiment: Experiment  # with all its seeds
    piece: Training


class NplmGrid(Grid):
    name, traces = "nplm", [Training.folder]
    public = ["nplm.md", "nplm/runs.csv", "nplm/figures", "nplm/vectors"]

    @property
    def experiments(self) -> list[str]:
        return list(self.config.nplm.only or self.config.nplm.experiments)

    def blocks_of_seeds(self, name: str) -> list[list[int]]:
        seeds, size = self.config.nplm.experiments[name].seeds, self.config.nplm.seeds_per_job
        return [seeds[start : start + size] for start in range(0, len(seeds), size)]

    def stack(self, name: str, seeds: list[int]) -> Stack:
        experiments = self.config.nplm.experiments
        block = experiments[name].model_copy(update={"seeds": seeds})
        try:
            words = len(load_corpus(block).vocabulary)
        except PlaceprobeError as error:
            raise ConfigError(f"nplm.experiments.{name}: {error}") from None
        for path in own_texts(block):
            self.stages.pin_text(path, read_text(path))
        stem = file_stems({each: each for each in experiments})[name]
        return Stack(name, stem, experiments[name], Training(block, texts_digest(block), words))
