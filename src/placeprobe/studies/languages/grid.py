"""The axes of the study of languages. Its splits, folds and intervals are the strict protocol's."""

import warnings
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Literal

import numpy as np

from placeprobe.errors import ConfigError, ModelError
from placeprobe.probing.probes.constant import TrainingMean
from placeprobe.probing.probes.probe import Probe
from placeprobe.probing.probes.spelling import Spelling
from placeprobe.probing.protocols import STRICT_TASKS, Design
from placeprobe.probing.splits import FEWEST
from placeprobe.scoring.study import ComparedModel, LeftOut, PlaceSet
from placeprobe.studies.languages.names import Names, names_of
from placeprobe.studies.languages.settings import normal
from placeprobe.studies.languages.steps.recipes import Spoken, Transfer
from placeprobe.studies.languages.steps.transfer import shared_names
from placeprobe.workflow.coverage import is_small_file, shortfall
from placeprobe.workflow.grid import ProtocolGrid, under_key

#: The baselines, by the probe that is all there is to each.
BASELINES: dict[str, Probe] = {"spelling": Spelling(), "constant": TrainingMean()}


@dataclass(frozen=True)
class Crossing:
    """One model on one dataset and split, with a piece for each seed."""

    model: str
    dataset: str
    design: Design
    pieces: list[Transfer]


@dataclass(frozen=True)
class Languages:
    models: list[ComparedModel]
    datasets: list[PlaceSet]
    codes: list[str]  # as the config lists them. A piece has them sorted.
    contexts: dict[str, list[str]]
    crossings: list[Crossing]
    left_out: list[LeftOut]
    bootstrap: int


class LanguageGrid(ProtocolGrid):
    name, traces = "languages", [Transfer.folder]
    is_on_page = True
    public = ["languages.md", "languages/scores.csv"]

    @property
    def codes(self) -> list[str]:
        return sorted(self.config.languages.codes)

    @property
    def model_names(self) -> list[str]:
        with under_key("languages.models"):
            named = [name for name in self.config.languages.models if self.config.model(name)]
        return list(dict.fromkeys([*named, *BASELINES]))

    @property
    def datasets(self) -> list[str]:
        return self.known(self.config.languages.datasets, "languages.datasets")

    def candidates(self, dataset: str) -> list[Design]:
        places = self.stages.dataset(dataset).places
        return self.config.strict.designs({"gps": STRICT_TASKS["gps"]}, places)

    @cache
    def names(self, dataset: str) -> Names:
        names = names_of(self.stages, dataset, self.codes)
        if (count := (np.array(list(names.values())) != "").all(axis=0).sum()) < 2 * FEWEST:
            missing = ", ".join(f"{own.count(''):,} in {code}" for code, own in names.items())
            raise ConfigError(
                f"languages.codes: only {count} places of {dataset} have a name in each language "
                f"(missing: {missing}), and {2 * FEWEST} are needed. Add names, or drop a language."
            )
        return names

    @cache
    def spoken(self, name: str, dataset: str, code: str) -> Spoken:
        model, names = self.config.model(name), self.names(dataset)[code]
        reading = replace(self.config.reading(), contexts=self.config.languages.contexts_in(code))
        weights, given = self.stages.fetch(model), tuple(filter(None, names))
        vectors = self.stages.averaged(model.source, weights, None, dataset, given, reading)
        if is_small_file(model) and not vectors.is_whole() and (few := shortfall(model, given)):
            raise ModelError(
                f"languages.models: {name} has vectors for {few} of {dataset} in {code}. That is "
                f"too few places. Remove the model, or {code} from `languages.codes`."
            )
        return Spoken(names, vectors)

    def crossing(self, model: str, dataset: str, design: Design, spoken: list[Spoken]) -> Crossing:
        config, places = self.config, self.stages.places(dataset, design.columns).piece
        names, probe = list(self.names(dataset).values()), BASELINES.get(model, config.strict.ridge)
        files = (
            m.name for m in map(config.model, self.models) if m.origin and not m.source.contextual
        )
        common = [self.spoken(name, dataset, code) for name in sorted(files) for code in self.codes]
        joins = None if design.split.column else self._has_shared_translations(dataset)
        transfer = partial(Transfer, places, names, spoken, common, design.split, probe)
        pieces = [transfer(seed, config.controls, joins) for seed in config.seeds]
        return Crossing(model, dataset, design, pieces)

    @cache
    def _has_shared_translations(self, dataset: str) -> Literal[True] | None:
        plain = self.stages.dataset(dataset).places["name"]
        shared = shared_names(plain, list(self.names(dataset).values()))
        return True if (shared != plain).any() else None

    def languages_of(self, model: str) -> list[str]:
        """Those in which it must embed the names."""
        return [] if model in BASELINES else self.codes

    def study(self, crossings: list[Crossing]) -> Languages:
        left_out = [entry for dataset in self.datasets for entry in self.left_out(dataset)]
        if not crossings:
            raise ConfigError(
                f"strict.splits: none suits `languages.datasets`, as {left_out[0].reason}. "
                "Add random there."
            )
        settings, datasets = self.config.languages, list(map(self.stages.places, self.datasets))
        for code in settings.contexts:
            if normal(code) not in map(normal, settings.codes):
                warnings.warn(
                    f"languages.contexts: {code} is not among the `codes` "
                    f"({', '.join(settings.codes)}), so its contexts are not used.",
                    stacklevel=1,
                )
        contexts = {code: settings.contexts_in(code) for code in settings.codes}
        draws = self.config.strict.bootstrap
        return Languages(
            self.compared_models(), datasets, settings.codes, contexts, crossings, left_out, draws
        )
