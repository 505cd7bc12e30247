"""The axes of the atlas study."""

from dataclasses import dataclass, replace
from functools import cache

from placeprobe.checksums import digest
from placeprobe.errors import ConfigError
from placeprobe.pieces.vectors import Average
from placeprobe.probing.protocols import STRICT_TASKS, Design
from placeprobe.scoring.study import LeftOut, PlaceSet, Trial
from placeprobe.studies.atlas.steps.recipes import (
    Corpus,
    Drift,
    Finetuned,
    Toy,
    Trained,
    WithinGroups,
)
from placeprobe.toy.corpus import read_text
from placeprobe.vectors.model import Model
from placeprobe.vectors.static import Static
from placeprobe.vectors.transformer import Transformer
from placeprobe.workflow.grid import Grid, under_key

CORPORA = ("real", "shuffled")
TOY = Model("nplm", "Toy model", Static(separator="_"))


@dataclass(frozen=True)
class TrainingRun:
    """One model, trained with one seed on one corpus."""

    model: Model
    seed: int
    piece: Trained
    steps: list[int]
    probe_seeds: list[int]


@dataclass(frozen=True)
class Moment:
    """A trial at one step of a training."""

    run: TrainingRun
    step: int
    trial: Trial


@dataclass(frozen=True)
class Move:
    run: TrainingRun
    dataset: str
    before: Average
    after: Average
    drift: Drift


@dataclass(frozen=True)
class Atlas:
    datasets: list[PlaceSet]
    runs: list[TrainingRun]
    moments: list[Moment]
    within_groups: list[Moment]
    moves: list[Move]
    left_out: list[LeftOut]
    watch: list[str]
    bootstrap: int


class AtlasGrid(Grid):
    name, traces = "atlas", [Corpus.folder]
    public = ["atlas.md", "atlas/scores.csv", "atlas/within_groups.csv", "atlas/figures"]

    @property
    def datasets(self) -> list[str]:
        return self.known(self.config.atlas.datasets, "atlas.datasets")

    def candidates(self, dataset: str) -> list[Design]:
        tasks = {name: STRICT_TASKS[name] for name in self.config.atlas.tasks}
        return self.config.strict.designs(tasks, self.stages.dataset(dataset).places)

    @property
    def tuned_models(self) -> list[str]:
        return [name for name in self.config.atlas.models if name != TOY.name]

    @cache
    def corpus(self, seed: int) -> Corpus:
        atlas, places = self.config.atlas, [self.stages.plain(d) for d in self.datasets]
        content = None
        if atlas.text:
            text = read_text(atlas.text)
            self.stages.pin_text(atlas.text, text)
            content = digest(text)
        return Corpus(places, atlas.writing(seed), content, atlas.text)

    def seeds(self, model: str) -> list[int]:
        return self.config.atlas.toy.seeds if model == TOY.name else self.config.atlas.all_seeds

    def runs(self, name: str, seed: int) -> list[TrainingRun]:
        config, seeds = self.config, self.config.atlas.all_seeds
        if name == TOY.name:
            corpus = self.corpus(seeds[0])
            toy = config.atlas.toy.model_copy(update={"seeds": [seed]})
            return [
                TrainingRun(TOY, seed, Toy(corpus, c, toy), toy.checkpoints, [seed])
                for c in CORPORA
            ]
        with under_key("atlas.models"):
            model = config.model(name)
            base = self.stages.fetch(model)
        source, tuning = model.source, config.atlas.tuning(seed)
        if not base or not isinstance(source, Transformer) or source.untrained:
            raise ConfigError(
                f"atlas.models: {name!r} cannot be fine-tuned. Give a transformer, or nplm."
            )
        # The study follows every layer.
        model = replace(model, source=source.model_copy(update={"keep_layers": "all"}))
        trust, device = source.trust_remote_code, config.device
        pieces = (Finetuned(self.corpus(seed), c, base, tuning, trust, device) for c in CORPORA)
        probe_seeds = config.seeds if len(seeds) == 1 else [seed]
        return [
            TrainingRun(model, seed, piece, tuning.checkpoints, probe_seeds) for piece in pieces
        ]

    def vectors(self, run: TrainingRun, step: int, dataset: str) -> Average:
        # Both corpora start from the same weights.
        trained = run.piece if step else replace(run.piece, variant="real")
        return self.stages.embedded(run.model.source, trained, step, dataset, "mean")

    def moment(
        self, run: TrainingRun, step: int, dataset: str, design: Design, seed: int
    ) -> Moment:
        probe = self.config.strict.probe(design.task)
        fits = self.stages.fits(self.vectors(run, step, dataset), dataset, [], design, probe, seed)
        trial = Trial(run.model.name, dataset, "mean", design, probe.kind, seed, fits)
        return Moment(run, step, trial)

    def within_groups(
        self, run: TrainingRun, step: int, dataset: str, design: Design, seed: int
    ) -> Moment:
        trial = self.moment(run, step, dataset, design, seed).trial
        refit = trial.fits[0].real_as(WithinGroups, corpus=run.piece.corpus)
        return Moment(run, step, replace(trial, fits=[refit]))

    def move(self, run: TrainingRun, dataset: str) -> Move:
        before, after = self.vectors(run, 0, dataset), self.vectors(run, run.steps[-1], dataset)
        drift = Drift(before.states, after.states, self.stages.plain(dataset), run.piece.corpus)
        return Move(run, dataset, before, after, drift)

    def study(self, moments: list[Moment], within_groups: list[Moment], moves: list[Move]) -> Atlas:
        atlas, tables = self.config.atlas, (self.stages.dataset(d).places for d in self.datasets)
        atlas.require_watched({name for table in tables for name in table["name"]})
        datasets = [self.stages.places(name) for name in self.datasets]
        left_out = [entry for dataset in self.datasets for entry in self.left_out(dataset)]
        runs = [run for m in atlas.models for seed in self.seeds(m) for run in self.runs(m, seed)]
        watch, bootstrap = atlas.watch, self.config.strict.bootstrap
        return Atlas(datasets, runs, moments, within_groups, moves, left_out, watch, bootstrap)
