"""The axes of the strict protocol."""

from dataclasses import dataclass

from placeprobe.pieces.fits import Geometry
from placeprobe.probing.protocols import STRICT_TASKS, Design
from placeprobe.studies.common.grid import ProtocolGrid
from placeprobe.studies.common.study import Cell, Comparison, Trial


@dataclass(frozen=True)
class Strict:
    comparison: Comparison
    sweeps: list[Trial]
    geometries: list[Cell[Geometry]]
    folds: int
    bootstrap: int


class StrictGrid(ProtocolGrid):
    name = "strict"
    public = ["report.html", "strict/scores.csv", "strict/predictions.parquet"]
    public += ["strict/figures", "strict/latex"]

    @property
    def entrants(self) -> list[str]:
        return list(dict.fromkeys([*self.config.models, *self.config.strict.baselines]))

    def candidates(self, dataset: str) -> list[Design]:
        tasks = STRICT_TASKS | self.config.task_catalog
        chosen = {name: tasks[name] for name in self.config.tasks if name in tasks}
        return self.config.strict.designs(chosen, self.stages.dataset(dataset).places)

    def sweeps(self, model: str) -> bool:
        return self.config.strict.layer_sweep and self.config.model(model).source.contextual

    def trial(
        self, model: str, dataset: str, context: str, design: Design, seed: int, sweep: bool = False
    ) -> Trial:
        mean, probe = (
            self.stages.vectors(model, dataset, context),
            self.config.strict.probe(design.task),
        )
        vectors = mean.states if sweep else mean
        fits = self.stages.fits(vectors, dataset, self.common(dataset), design, probe, seed)
        return Trial(model, dataset, context, design, probe.kind, seed, fits)

    def geometry(self, model: str, dataset: str, seed: int) -> Cell[Geometry]:
        vectors, places = self.stages.vectors(model, dataset), self.stages.places(dataset).piece
        strict, common = self.config.strict, self.common(dataset)
        piece = Geometry(vectors, places, common, strict.ridge.alphas, strict.folds, seed)
        return Cell(model, dataset, piece)

    def study(
        self, trials: list[Trial], sweeps: list[Trial], geometries: list[Cell[Geometry]]
    ) -> Strict:
        strict = self.config.strict
        probes = {trial.probe: strict.probe(trial.design.task) for trial in trials}
        comparison = self.comparison(trials, {trial.dataset for trial in trials}, probes)
        return Strict(comparison, sweeps, geometries, strict.folds, strict.bootstrap)
