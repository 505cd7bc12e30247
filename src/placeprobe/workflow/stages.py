"""From the config's names to the recipes of the stages: places, vectors and fits."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

from placeprobe.arrays import slices
from placeprobe.checksums import digest
from placeprobe.config import Config
from placeprobe.config.pins import Pinned, current_versions
from placeprobe.errors import ConfigError, ModelError, explain, suggest
from placeprobe.pieces.code import own_code
from placeprobe.pieces.fits import Fit
from placeprobe.pieces.inputs import Fetch, Places, Weights
from placeprobe.pieces.vectors import Average, Embedding, Layers
from placeprobe.places.columns import Column
from placeprobe.places.dataset import Dataset
from placeprobe.probing.fit import blocks
from placeprobe.probing.probes.probe import Probe
from placeprobe.probing.protocols import Design
from placeprobe.probing.splits import Split
from placeprobe.scoring.study import LeftOut, PlaceSet
from placeprobe.vectors.average import distinct
from placeprobe.vectors.model import Model, Reading
from placeprobe.vectors.source import Source
from placeprobe.vectors.transformer import Transformer
from placeprobe.workflow.migrate import with_trusted_paths


class Stages:
    """Tables and models are read here, once, so that a bad one stops the run before any job."""

    def __init__(self, config: Config, fixed_by: str | None = None) -> None:
        """`fixed_by` names the study whose settings these are, if they are not the user's."""
        self.config, self.fixed_by = config, fixed_by
        self.others: dict[str, Stages] = {}
        self.fetches: dict[str, Fetch] = {}
        self.datasets: dict[str, Dataset] = {}
        self.tables: dict[str, list[Dataset]] = {}  # each reading of a dataset, for the pins
        self.texts: dict[str, str] = {}  # the checksum of each training text, for the pins
        self.extents: dict[tuple[object, ...], Any] = {}
        own = {**config.probe_catalog, **config.task_catalog}
        marks = {name: own_code(type(part)) for name, part in own.items()}
        classes = {f"the class of {name}": digest(m)[:12] for name, m in marks.items() if m}
        self.versions = current_versions() | classes
        config.pinned.compare_versions(self.versions)

    def under(self, config: Config, study: str) -> "Stages":
        """For a study with settings of its own. Of the pins, those of the models hold there too."""
        if study not in self.others:
            pinned = Pinned(models=self.config.pinned.models)
            self.others[study] = Stages(config.model_copy(update={"pinned": pinned}), study)
        return self.others[study]

    def all_fetches(self) -> dict[str, Fetch]:
        """By the model's name, with those of such studies."""
        theirs = {name: f for each in self.others.values() for name, f in each.fetches.items()}
        return theirs | self.fetches

    def dataset(self, name: str) -> Dataset:
        if name not in self.datasets:
            self.datasets[name] = self.read(name)
        return self.datasets[name]

    def read(self, name: str, further: Sequence[Column] = ()) -> Dataset:
        """With the columns that the config uses, and those that one study needs."""
        columns = [*self.config.columns, *further]
        dataset = self.config.dataset(name).read(columns)
        self.config.pinned.require_table(name, dataset, columns)
        self.tables.setdefault(name, []).append(dataset)
        return dataset

    def pin_text(self, path: str, text: str) -> None:
        """A training study's text must be the pinned one, if one was pinned."""
        self.texts[path] = digest(text)[:16]
        self.config.pinned.require_text(path, self.texts[path])

    @cache
    def places(self, name: str, others: frozenset[str] | None = None) -> PlaceSet:
        """With just these of its other columns, or with all that anything uses."""
        entry, dataset = self.config.dataset(name), self.dataset(name)
        dataset = dataset if others is None else dataset.only(others)
        columns = [column for column in self.config.columns if column.name in dataset.places]
        piece = Places(dataset.fingerprint(), entry, len(dataset.places), columns)
        return PlaceSet(name, entry, piece, dataset.account)

    def plain(self, name: str) -> Places:
        return self.places(name, frozenset()).piece

    def left_out(self, design: Design, name: str) -> LeftOut | None:
        return why_not(design, name, self.dataset(name))

    def fetch(self, model: Model) -> Fetch | None:
        """Refuse what can be refused without the network. The fetch job checks the rest."""
        if model.origin and model.name not in self.fetches:
            piece = replace(Fetch.of(model.origin, self.config.layers), fixed_by=self.fixed_by)
            piece = with_trusted_paths(piece)
            self.config.pinned.require_model(model.name, piece.content)
            try:
                piece.check_offline()
                model.source.check(model.identifier)
            except ModelError as error:
                if not model.optional:
                    raise ModelError(f"models: {model.name}: {error}") from None
            self.fetches[model.name] = piece
        return self.fetches.get(model.name)

    @cache
    def vectors(self, name: str, dataset: str, context: str = "mean") -> Average:
        model = self.config.model(name)
        return self.embedded(model.source, self.fetch(model), None, dataset, context)

    def embedded(
        self, source: Source, weights: Weights | None, step: int | None, dataset: str, context: str
    ) -> Average:
        """In one context, or the "mean" of all."""
        reading = self.config.reading(dataset, context)
        return self.averaged(source, weights, step, dataset, self._names(dataset), reading)

    def averaged(
        self,
        source: Source,
        weights: Weights | None,
        step: int | None,
        dataset: str,
        names: tuple[str, ...],
        reading: Reading,
    ) -> Average:
        """Of any names for the dataset's places."""
        reading, device = reading.of(source), self.config.device
        # Reading a file of word vectors is all the work, so those are not split into shards.
        shards = _shards(names, self.config.names_per_job if source.contextual else len(names))
        embed = partial(Embedding, source, weights, step, self.plain(dataset).name, device)
        if isinstance(source, Transformer) and source.keep_layers == "used":
            embed = partial(embed, kept=list(reading.layers))
        embed = partial(embed, gpu_gb=self.config.gpu_gb)
        embeddings = [[embed(s, c, reading.pooling) for s in shards] for c in reading.contexts]
        return Average(Layers(embeddings), list(reading.layers))

    @cache
    def _names(self, dataset: str) -> tuple[str, ...]:
        return tuple(self.dataset(dataset).places["name"])

    def fits(
        self,
        vectors: Average | Layers,
        dataset: str,
        common: list[Average],
        design: Design,
        probe: Probe,
        seed: int,
    ) -> list[Fit]:
        """A task and its controls, in blocks of permutations."""
        places, probe = self.places(dataset, design.columns).piece, probe.for_task(design.name)
        task = design.task.untitled()
        gains = probe.uses_gpu and places.count >= probe.fewest_for_gpu
        device = "cuda" if gains and self.config.device == "cuda" else "cpu"
        fit = partial(Fit, vectors, places, common, task, design.split, probe, seed)
        return [
            fit(block, device, self._extent(dataset, design))
            for block in blocks(self.config.controls, probe.permutations_per_job)
        ]

    def _extent(self, dataset: str, design: Design) -> tuple[int, int]:
        key = (dataset, design.name, type(design.task), design.split)
        if key not in self.extents:
            with warnings.catch_warnings(action="ignore"):  # `left_out` has given them.
                examples = design.task.examples(self.dataset(dataset), design.split, seed=0)
            self.extents[key] = examples.targets.shape
        return self.extents[key]


@cache
def _shards(names: tuple[str, ...], size: int) -> list[list[str]]:
    """All models share these lists, which keeps a cluster job's copy of the recipes small."""
    unique = distinct(names)
    return [unique[part] for part in slices(len(unique), size)]


def require_columns(config: Config, datasets: list[Dataset]) -> None:
    """A column that some tables lack is left out there. One that all lack is a slip."""
    uses = [(f"task_catalog.{n}", c.name) for n, t in config.strict_tasks.items() for c in t.reads]
    uses += [("strict.splits", s) for s in config.strict.splits if s not in ("random", "country")]
    uses += [("strict.breakdowns", name) for name in config.strict.breakdowns]
    available = list(dict.fromkeys(name for dataset in datasets for name in dataset.available))
    for key, name in uses:
        if name not in available:
            choices = ["random", *available] if key == "strict.splits" else available
            raise ConfigError(f"{key}: no dataset has a column {name!r}. {suggest(name, choices)}")
        if key == "strict.splits":
            tables = (dataset.places for dataset in datasets if name in dataset.places)
            reasons = [Split.strict(name, t, config.strict.folds).lacks(t) for t in tables]
            if all(reasons):
                raise ConfigError(
                    f"{key}: no dataset can be split by {name}, as {reasons[0]}. "
                    "Lower `strict.folds`, add places, or remove that split."
                )


def why_not(design: Design, name: str, dataset: Dataset) -> LeftOut | None:
    """A design that the dataset does not allow is left out. A wrong one is an error."""
    if why := design.task.lacks(dataset):
        return LeftOut(name, design.name, why)
    if why := design.split.lacks(dataset.places):
        return LeftOut(name, f"{design.name}, by {design.split.name}", why)
    try:
        design.task.examples(dataset, design.split, seed=0)
    except ConfigError as error:
        raise ConfigError(f"datasets: {name}: {design.name}: {error}") from None
    except Exception as error:  # The task may be the user's.
        cause = f"{type(design.task).__name__} fails on {name}: {explain(error)}"
        raise ConfigError(f"tasks: {design.name}: {cause} Correct the class.") from None
    return None
