"""The grid of the paper's protocol: models, datasets, tasks, probes and seeds."""

from dataclasses import dataclass
from typing import Any

from placeprobe.errors import ConfigError
from placeprobe.pieces.fits import Similarity
from placeprobe.probing import similarity
from placeprobe.probing.protocols import PAPER_CLASSIFIER, Design, paper_tasks
from placeprobe.probing.splits import Split
from placeprobe.probing.tasks.task import Task
from placeprobe.scoring.study import LeftOut, ModelPiece, PlannedDataset, ProbingStudy, Trial
from placeprobe.workflow.grid import ProbingGrid

#: The number of resamples with which tables.md tests a probe against a constant guess.
RESAMPLES = 1000


@dataclass(frozen=True)
class Paper(ProbingStudy):
    similarities: list[ModelPiece[Similarity]]
    stems: list[str]  # each dataset's name in results/places
    companions: list[str]  # the public files that are built together with tables.md

    def places(self, name: str) -> PlannedDataset:
        """Find a dataset by its name in the config or in results/places."""
        for dataset, stem in zip(self.datasets, self.stems, strict=True):
            if name in (dataset.name, stem):
                return dataset
        raise ConfigError(f"{name} is not in `datasets`. Add it there.")

    def settings(self) -> dict[str, object]:
        folds = {each.name: each.entry.folds for each in self.datasets}
        splits = {name: f"{count} folds" if count else "80/20" for name, count in folds.items()}
        return super().settings() | {"the paper's splits": splits}

    def unmeasured(self) -> list[list[str]]:
        reasons = ((cell, cell.piece.record().get("why")) for cell in self.similarities)
        rows = [[self.labels[c.model], c.dataset, "similarity", why] for c, why in reasons if why]
        return super().unmeasured() + rows


class PaperGrid(ProbingGrid):
    name, study_class = "paper", Paper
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

    def similarity(self, model: str, dataset: str) -> ModelPiece[Similarity]:
        vectors, places = self.stages.vectors(model, dataset), self.stages.plain(dataset)
        return ModelPiece(model, dataset, Similarity(vectors, places, self.common(dataset)))

    def study(self, **parts: Any) -> Paper:
        config = self.config
        for name in config.models:
            config.model(name).require_vectors()
        used = dict.fromkeys([*config.probes, *(trial.probe for trial in parts["trials"])])
        stems = list(config.dataset_stems().values())
        companions = [f"results/places/{stem}.parquet" for stem in stems]
        if "similarity" in config.tasks:
            companions.append("results/similarity.csv")
        if set(config.tasks) & {*paper_tasks(), *self.own_tasks}:
            companions.append("results/scores.csv")
        parts |= {"probes": [(name, config.probe(name)) for name in used], "bootstrap": RESAMPLES}
        return super().study(stems=stems, companions=companions, **parts)
