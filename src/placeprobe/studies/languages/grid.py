"""The grid of the languages study. Its splits, folds and intervals are the strict protocol's."""

from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, Literal

import numpy as np

from placeprobe.errors import ConfigError, ModelError, warn
from placeprobe.probing.probes.constant import TrainingMean
from placeprobe.probing.probes.probe import Probe
from placeprobe.probing.probes.spelling import Spelling
from placeprobe.probing.protocols import Design
from placeprobe.probing.splits import MIN_PLACES
from placeprobe.scoring.study import Study
from placeprobe.studies.languages.names import Names, names_of
from placeprobe.studies.languages.settings import LanguagesSettings, normal
from placeprobe.studies.languages.steps.recipes import LanguageVectors, Transfer
from placeprobe.studies.languages.steps.transfer import shared_names
from placeprobe.workflow.coverage import is_small_file, shortfall
from placeprobe.workflow.grid import ModelGrid

#: The baselines read no vectors, so each is only a probe.
BASELINES: dict[str, Probe] = {"spelling": Spelling(), "constant": TrainingMean()}


@dataclass(frozen=True)
class TransferFits:
    """One model on one dataset and split, with a piece for each seed."""

    model: str
    dataset: str
    design: Design
    pieces: list[Transfer]


@dataclass(frozen=True)
class Languages(Study):
    codes: list[str]  # in the config's order, whereas a piece has the languages sorted
    contexts: dict[str, list[str]]  # by language
    transfers: list[TransferFits]


class LanguageGrid(ModelGrid):
    name, study_class, is_on_page = "languages", Languages, True
    traces = [Transfer.folder]
    public = ["languages.md", "languages/scores.csv"]
    settings: LanguagesSettings

    @property
    def codes(self) -> list[str]:
        return sorted(self.settings.codes)

    @property
    def model_names(self) -> list[str]:
        return list(dict.fromkeys([*super().model_names, *BASELINES]))

    def candidates(self, dataset: str) -> list[Design]:
        return self.strict_designs(dataset, "gps")

    @cache
    def names(self, dataset: str) -> Names:
        names = names_of(self.stages, dataset, self.codes)
        if (count := (np.array(list(names.values())) != "").all(axis=0).sum()) < 2 * MIN_PLACES:
            missing = ", ".join(f"{own.count(''):,} in {code}" for code, own in names.items())
            raise ConfigError(
                f"languages.codes: only {count} places of {dataset} have a name in each language "
                f"(missing: {missing}), and {2 * MIN_PLACES} are needed. Add the missing names "
                "to the table, or remove a language from that list."
            )
        return names

    @cache
    def vectors(self, name: str, dataset: str, code: str) -> LanguageVectors:
        model, names = self.config.model(name), self.names(dataset)[code]
        reading = replace(self.config.reading(), contexts=self.settings.contexts_in(code))
        weights, given = self.stages.fetch(model), tuple(filter(None, names))
        vectors = self.stages.averaged(model.source, weights, None, dataset, given, reading)
        if is_small_file(model) and not vectors.is_whole() and (few := shortfall(model, given)):
            raise ModelError(
                f"languages.models: {name} has vectors for {few} of {dataset} in {code}. That is "
                f"too few places. Remove the model, or {code} from `languages.codes`."
            )
        return LanguageVectors(names, vectors)

    def transfer(
        self, model: str, dataset: str, design: Design, vectors: list[LanguageVectors]
    ) -> TransferFits:
        config, places = self.config, self.stages.places(dataset, design.columns).piece
        names, probe = list(self.names(dataset).values()), BASELINES.get(model, config.strict.ridge)
        common = [self.vectors(m, dataset, code) for m in self.vector_files for code in self.codes]
        shares_names = None if design.split.column else self._has_shared_translations(dataset)
        transfer = partial(Transfer, places, names, vectors, common, design.split, probe)
        pieces = [transfer(seed, config.controls, shares_names) for seed in config.seeds]
        return TransferFits(model, dataset, design, pieces)

    @cache
    def _has_shared_translations(self, dataset: str) -> Literal[True] | None:
        plain = self.stages.dataset(dataset).places["name"]
        shared = shared_names(plain, list(self.names(dataset).values()))
        return True if (shared != plain).any() else None

    def languages_of(self, model: str) -> list[str]:
        """Return the languages in which the model must embed the names."""
        return [] if model in BASELINES else self.codes

    def study(self, **parts: Any) -> Languages:
        settings = self.settings
        if not parts["transfers"]:
            raise ConfigError(
                "strict.splits: none of these splits suits `languages.datasets`, as "
                f"{self.left_out(self.datasets[0])[0].reason}. Add random to `strict.splits`."
            )
        for code in settings.contexts:
            if normal(code) not in map(normal, settings.codes):
                warn(
                    f"languages.contexts: {code} is not among the `codes` "
                    f"({', '.join(settings.codes)}), so its contexts are not used."
                )
        contexts = {code: settings.contexts_in(code) for code in settings.codes}
        return super().study(codes=settings.codes, contexts=contexts, **parts)
