"""The axes that a study fans out over. Its file in workflow/rules crosses them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import ClassVar

from placeprobe.config import Config
from placeprobe.errors import ConfigError, ModelError
from placeprobe.pieces.inputs import Availability
from placeprobe.pieces.vectors import Average
from placeprobe.probing.probes.probe import Probe
from placeprobe.probing.protocols import Design
from placeprobe.scoring.study import Cell, ComparedModel, Comparison, LeftOut, Trial
from placeprobe.vectors.model import told_apart
from placeprobe.workflow.coverage import require_coverage
from placeprobe.workflow.stages import Stages, require_columns


class Grid:
    name: ClassVar[str]
    #: The study's public files, as patterns under results/. The first is its main report.
    public: ClassVar[list[str]]
    #: The folders of pieces that it alone makes, if every run of it makes some.
    traces: ClassVar[list[str]] = []
    #: Whether report.html takes in its results/NAME.md, where that has been built.
    is_on_page: ClassVar[bool] = False

    def __init__(self, stages: Stages, without: frozenset[str] = frozenset()) -> None:
        """`without` names models to leave out."""
        self.stages, self.config, self.without = stages, stages.config, without

    @classmethod
    def is_set_up(cls, config: Config) -> bool:
        """If not, it is planned only where one of its files is a target, or is there already."""
        return True

    @property
    def datasets(self) -> list[str]:
        return []

    def known(self, datasets: list[str], key: str) -> list[str]:
        with under_key(key):
            return [name for name in datasets if self.config.dataset(name)]

    def optional(self) -> dict[str, Availability]:
        """For each optional model, the piece that says whether it can be fetched."""
        return {}

    def candidates(self, dataset: str) -> list[Design]:
        return []

    @cache
    def designs(self, dataset: str) -> list[Design]:
        """Each task, with each split, that the dataset allows."""
        return [d for d in self.candidates(dataset) if not self.stages.left_out(d, dataset)]

    def left_out(self, dataset: str) -> list[LeftOut]:
        reasons = (self.stages.left_out(design, dataset) for design in self.candidates(dataset))
        return list(dict.fromkeys(filter(None, reasons)))


class ProtocolGrid(Grid):
    @property
    def model_names(self) -> list[str]:
        return self.config.models

    @property
    def models(self) -> list[str]:
        return [name for name in self.model_names if name not in self.without]

    @property
    def datasets(self) -> list[str]:
        return self.config.datasets

    def optional(self) -> dict[str, Availability]:
        models = (self.config.model(name) for name in self.model_names)
        fetches = {model.name: self.stages.fetch(model) for model in models if model.optional}
        return {name: piece.availability() for name, piece in fetches.items() if piece}

    def contexts(self, model: str, dataset: str) -> list[str]:
        alone = self.config.per_context and self.config.model(model).source.contextual
        return ["mean", *self.config.reading(dataset).contexts] if alone else ["mean"]

    def limiting(self, dataset: str) -> list[Average]:
        """The vectors that may lack a name, as only a file of vectors can."""
        models = (self.config.model(name) for name in self.models)
        names = [model.name for model in models if model.origin and not model.source.contextual]
        return sorted((self.stages.vectors(name, dataset) for name in names), key=Average.path)

    def common(self, dataset: str) -> list[Average]:
        return self.limiting(dataset) if self.config.common_places else []

    def compared_models(self) -> list[ComparedModel]:
        optional, compared = self.optional(), []
        for model in told_apart([self.config.model(name) for name in self.model_names]):
            files = None if model.name in self.without else self.stages.fetch(model)
            compared.append(ComparedModel(model, files, optional.get(model.name)))
        return compared

    def comparison(
        self, trials: list[Trial], used: set[str], probes: dict[str, Probe]
    ) -> Comparison:
        """`used` names the datasets on which anything is measured."""
        config, compared = self.config, self.compared_models()
        datasets = {name: self.stages.dataset(name) for name in self.datasets}
        require_columns(config, list(datasets.values()))
        measured = [dataset for dataset in self.datasets if dataset in used]
        for name in self.models:
            require_coverage(self.stages, config.model(name), measured)
        return Comparison(
            models=compared,
            datasets=[self.stages.places(name) for name in self.datasets],
            vectors=[Cell(m, d, self.stages.vectors(m, d)) for d in measured for m in self.models],
            tasks=[name for name in config.known_tasks if name in config.tasks],
            trials=trials,
            left_out=[entry for dataset in self.datasets for entry in self.left_out(dataset)],
            reading=config.reading(),
            probes=list(probes.items()),
            controls=config.controls,
            seeds=config.seeds,
            common_places=config.common_places,
            note=config.note,
        )


@contextmanager
def under_key(key: str) -> Iterator[None]:
    """An unknown name is reported under a study's key, and not under the main one."""
    try:
        yield
    except (ConfigError, ModelError) as error:
        raise type(error)(re.sub(r"^(models|datasets):", f"{key}:", str(error))) from None
