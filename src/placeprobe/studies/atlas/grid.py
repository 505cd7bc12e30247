"""The grid of the atlas study: models, corpora, seeds and checkpoints."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from placeprobe.checksums import digest
from placeprobe.errors import ConfigError
from placeprobe.pieces.vectors import Average
from placeprobe.probing.protocols import Design
from placeprobe.scoring.study import ComparedModel, Study, Trial
from placeprobe.studies.atlas.settings import AtlasSettings
from placeprobe.studies.atlas.steps import recipes
from placeprobe.toy.corpus import read_text
from placeprobe.vectors.model import Model, with_unique_labels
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
    piece: recipes.Trained
    steps: list[int]
    probe_seeds: list[int]


@dataclass(frozen=True)
class CheckpointTrial(Trial):
    """A trial on the checkpoint at one step of a training run."""

    run: TrainingRun
    step: int


@dataclass(frozen=True)
class VectorDrift:
    """A dataset's vectors before and after a training run, and how far they have moved."""

    run: TrainingRun
    dataset: str
    before: Average
    after: Average
    drift: recipes.Drift


@dataclass(frozen=True)
class Atlas(Study):
    runs: list[TrainingRun]
    trials: list[CheckpointTrial]
    within_groups: list[CheckpointTrial]
    drifts: list[VectorDrift]
    settings: AtlasSettings


class AtlasGrid(Grid):
    name, study_class, traces = "atlas", Atlas, [recipes.Corpus.folder]
    public = ["atlas.md", "atlas/scores.csv", "atlas/within_groups.csv", "atlas/figures"]
    settings: AtlasSettings

    def candidates(self, dataset: str) -> list[Design]:
        return self.strict_designs(dataset, *self.settings.tasks)

    def compared_models(self) -> list[ComparedModel]:
        models = [self.runs(name, self.seeds(name)[0])[0].model for name in self.settings.models]
        files = {name: self.stages.fetch(self.config.model(name)) for name in self.tuned_models}
        return [ComparedModel(m, files.get(m.name)) for m in with_unique_labels(models)]

    @property
    def tuned_models(self) -> list[str]:
        return [name for name in self.settings.models if name != TOY.name]

    @cache
    def corpus(self, seed: int) -> recipes.Corpus:
        atlas, places = self.settings, [self.stages.plain(d) for d in self.datasets]
        content = None
        if atlas.text:
            text = read_text(atlas.text)
            self.stages.pin_text(atlas.text, text)
            content = digest(text)
        return recipes.Corpus(places, atlas.writing(seed), content, atlas.text)

    def seeds(self, model: str) -> list[int]:
        return self.settings.toy.seeds if model == TOY.name else self.settings.all_seeds

    def runs(self, name: str, seed: int) -> list[TrainingRun]:
        config, seeds = self.config, self.settings.all_seeds
        if name == TOY.name:
            corpus = self.corpus(seeds[0])
            toy = self.settings.toy.model_copy(update={"seeds": [seed]})
            toys = (recipes.Toy(corpus, variant, toy) for variant in CORPORA)
            return [TrainingRun(TOY, seed, piece, toy.checkpoints, [seed]) for piece in toys]
        with under_key("atlas.models"):
            model = config.model(name)
            base = self.stages.fetch(model)
        source, tuning = model.source, self.settings.tuning(seed)
        if not base or not isinstance(source, Transformer) or source.untrained:
            raise ConfigError(
                f"atlas.models: {name!r} cannot be fine-tuned. Give a transformer, or nplm."
            )
        # The study measures the drift of every layer.
        model = replace(model, source=source.model_copy(update={"keep_layers": "all"}))
        trust, device = source.trust_remote_code, config.device
        pieces = (
            recipes.Finetuned(self.corpus(seed), c, base, tuning, trust, device) for c in CORPORA
        )
        probe_seeds = config.seeds if len(seeds) == 1 else [seed]
        return [TrainingRun(model, seed, each, tuning.checkpoints, probe_seeds) for each in pieces]

    def vectors(self, run: TrainingRun, step: int, dataset: str) -> Average:
        # Both corpora start from the same weights.
        trained = run.piece if step else replace(run.piece, variant="real")
        return self.stages.averaged(run.model.source, trained, step, dataset)

    def trial(
        self, run: TrainingRun, step: int, dataset: str, design: Design, seed: int
    ) -> CheckpointTrial:
        probe = self.config.strict.probe(design.task)
        fits = self.stages.fits(self.vectors(run, step, dataset), dataset, [], design, probe, seed)
        return CheckpointTrial(
            run.model.name, dataset, "mean", design, probe.kind, seed, fits, run, step
        )

    def within_groups(
        self, run: TrainingRun, step: int, dataset: str, design: Design, seed: int
    ) -> CheckpointTrial:
        trial = self.trial(run, step, dataset, design, seed)
        refit = trial.fits[0].real_as(recipes.WithinGroups, corpus=run.piece.corpus)
        return replace(trial, fits=[refit])

    def drift(self, run: TrainingRun, dataset: str) -> VectorDrift:
        before, after = self.vectors(run, 0, dataset), self.vectors(run, run.steps[-1], dataset)
        drift = recipes.Drift(
            before.states, after.states, self.stages.plain(dataset), run.piece.corpus
        )
        return VectorDrift(run, dataset, before, after, drift)

    def study(self, **parts: Any) -> Atlas:
        atlas, tables = self.settings, (self.stages.dataset(d).places for d in self.datasets)
        atlas.require_watched({name for table in tables for name in table["name"]})
        runs = [run for m in atlas.models for seed in self.seeds(m) for run in self.runs(m, seed)]
        return super().study(runs=runs, settings=atlas, **parts)
