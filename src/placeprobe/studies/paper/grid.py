"""The axes of the paper's protocol."""

from dataclasses import dataclass

from placeprobe.errors import ConfigError
from placeprobe.pieces.fits import Similarity
from placeprobe.probing import similarity
from placeprobe.probing.protocols import PAPER_CLASSIFIER, Design, paper_tasks
from placeprobe.probing.splits import Split
from placeprobe.probing.tasks.task import Task
from placeprobe.scoring.study import Cell, Comparison, LeftOut, PlaceSet, Trial
from placeprobe.workflow.grid import ProtocolGrid


@dataclass(frozen=True)
class Paper:
    comparison: Comparison
    similarities: list[Cell[Similarity]]
    stems: list[str]  # each dataset's name in results/places
    companions: list[str]  # the public files that come with tables.md

    def places(self, name: str) -> PlaceSet:
        """By its name in the config or in results/places."""
        for dataset, stem in zip(self.comparison.datasets, self.stems, strict=True):
            if name in (dataset.name, stem):
                return dataset
        raise ConfigError(f"{name} is not in `datasets`. Add it there.")


class PaperGrid(ProtocolGrid):
    name = "paper"
    public = ["tables.md", "scores.csv", "predictions.parquet", "similarity.csv", "figures"]
    public += ["places/**/*.parquet"]

    @property
    def own_tasks(self) -> dict[str, Task]:
        return {name: t for name, t in self.config.task_catalog.items() if not t.strict_only}

    def candidates(self, dataset: str) -> list[Design]:
        entry = self.config.dataset(dataset)
        tasks = paper_tasks(entry.population_unit) | self.own_tasks
        places, split = self.stages.dataset(dataset).places, Split(folds=entry.folds)
        chosen = (name for name in self.config.tasks if name in tasks)
        return [Design(name, tasks[name].suited_to(places), split) for name in chosen]

    def left_out(self, dataset: str) -> list[LeftOut]:
        if "similarity" in self.config.tasks and not self.compares(dataset):
            why = str(similarity.lacks(self.stages.dataset(dataset).places))
            return [*super().left_out(dataset), LeftOut(dataset, "similarity", why)]
        return super().left_out(dataset)

    def compares(self, dataset: str) -> bool:
        places = self.stages.dataset(dataset).places
        return "similarity" in self.config.tasks and not similarity.lacks(places)

    def probes(self, design: Design) -> list[str]:
        return [PAPER_CLASSIFIER] if design.task.classifies else self.config.probes

    def trial(
        self, model: str, dataset: str, context: str, design: Design, probe: str, seed: int
    ) -> Trial:
        vectors, common = self.stages.vectors(model, dataset, context), self.common(dataset)
        fits = self.stages.fits(vectors, dataset, common, design, self.config.probe(probe), seed)
        return Trial(model, dataset, context, design, probe, seed, fits)

    def similarity(self, model: str, dataset: str) -> Cell[Similarity]:
        vectors, places = self.stages.vectors(model, dataset), self.stages.plain(dataset)
        return Cell(model, dataset, Similarity(vectors, places, self.common(dataset)))

    def study(self, trials: list[Trial], similarities: list[Cell[Similarity]]) -> Paper:
        config = self.config
        for name in config.models:
            config.model(name).require_vectors()
        used = {trial.dataset for trial in trials} | {cell.dataset for cell in similarities}
        probes = {name: config.probe(name) for name in [*config.probes, *(t.probe for t in trials)]}
        stems = list(config.dataset_stems().values())
        companions = [f"results/places/{stem}.parquet" for stem in stems]
        if "similarity" in config.tasks:
            companions.append("results/similarity.csv")
        if set(config.tasks) & {*paper_tasks(), *self.own_tasks}:
            companions.append("results/scores.csv")
        return Paper(self.comparison(trials, used, probes), similarities, stems, companions)
