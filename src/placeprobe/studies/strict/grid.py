"""The axes of the strict protocol."""

from dataclasses import dataclass, replace

from placeprobe.pieces.fits import Fit, Geometry, Rematch
from placeprobe.places.gazetteer import continents_of
from placeprobe.probing.probes.spelling import Spelling
from placeprobe.probing.protocols import Design
from placeprobe.probing.tasks.gps_sphere import BalancedSphere
from placeprobe.scoring.study import Cell, Comparison, Trial
from placeprobe.vectors.transformer import Transformer
from placeprobe.workflow.grid import ProtocolGrid


@dataclass(frozen=True)
class Strict:
    comparison: Comparison
    rematches: list[Trial]
    balanced: list[Trial]
    sweeps: list[Trial]
    geometries: list[Cell[Geometry]]
    breakdowns: list[str]
    folds: int
    bootstrap: int
    paper_tables: bool


class StrictGrid(ProtocolGrid):
    name = "strict"
    public = ["report.html", "strict/scores.csv", "strict/predictions.parquet"]
    public += ["strict/summary.csv", "strict/differences.csv", "strict/figures", "strict/latex"]
    public += ["strict/findings.md"]

    @property
    def model_names(self) -> list[str]:
        return list(dict.fromkeys([*self.config.models, *self.config.strict.baselines]))

    def candidates(self, dataset: str) -> list[Design]:
        places = self.stages.dataset(dataset).places
        return self.config.strict.designs(self.config.strict_tasks, places)

    def has_vectors(self, model: str) -> bool:
        return self.config.model(model).has_vectors

    def balances(self, model: str, dataset: str) -> bool:
        continents = continents_of(self.stages.dataset(dataset).places)
        return continents.nunique() > 1 and not self.config.model(model).is_baseline

    def sweeps(self, model: str) -> bool:
        source = self.config.model(model).source
        has_layers = isinstance(source, Transformer) and source.keep_layers == "all"
        return self.config.strict.layer_sweep and has_layers

    def has_rivals(self, model: str, dataset: str) -> bool:
        """Whether another model may lack some of the places that this one is scored on."""
        own, limiting = self.stages.vectors(model, dataset), self.limiting(dataset)
        return not self.config.common_places and any(each != own for each in limiting)

    def mapped(self, dataset: str) -> list[Design]:
        """The first design that gives positions, if there is one."""
        return [design for design in self.designs(dataset) if design.task.locates][:1]

    def trial(
        self, model: str, dataset: str, context: str, design: Design, seed: int, sweep: bool = False
    ) -> Trial:
        mean, has_vectors = self.stages.vectors(model, dataset, context), self.has_vectors(model)
        probe = self.config.strict.probe(design.task) if has_vectors else Spelling()
        vectors = mean.states if sweep else mean
        fits = self.stages.fits(vectors, dataset, self.common(dataset), design, probe, seed)
        return Trial(model, dataset, context, design, probe.kind, seed, fits)

    def rematch(self, model: str, dataset: str, design: Design, seed: int) -> Trial:
        trial = self.trial(model, dataset, "mean", design, seed)
        rivals = [each for each in self.limiting(dataset) if each != trial.fits[0].vectors]
        return replace(trial, fits=[trial.fits[0].real_as(Rematch, rivals=rivals)])

    def balanced(self, model: str, dataset: str, design: Design, seed: int) -> Trial:
        trial = self.trial(model, dataset, "mean", design, seed)
        return replace(trial, fits=[trial.fits[0].real_as(Fit, task=BalancedSphere())])

    def geometry(self, model: str, dataset: str, seed: int) -> Cell[Geometry]:
        vectors, places = self.stages.vectors(model, dataset), self.stages.plain(dataset)
        strict, common = self.config.strict, self.common(dataset)
        piece = Geometry(vectors, places, common, strict.ridge.alphas, strict.folds, seed)
        return Cell(model, dataset, piece)

    def study(
        self,
        trials: list[Trial],
        rematches: list[Trial],
        balanced: list[Trial],
        sweeps: list[Trial],
        geometries: list[Cell[Geometry]],
    ) -> Strict:
        strict = self.config.strict
        probes = {trial.probe: trial.fits[0].probe for trial in trials}
        comparison = self.comparison(trials, {trial.dataset for trial in trials}, probes)
        settings = (strict.breakdowns, strict.folds, strict.bootstrap, strict.paper_tables)
        return Strict(comparison, rematches, balanced, sweeps, geometries, *settings)
