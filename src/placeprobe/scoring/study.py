"""A study's recipes, under the names that the config gives them. Reports read these."""

from dataclasses import dataclass
from typing import Generic, TypeVar

import pandas as pd

from placeprobe.pieces.fits import Fit
from placeprobe.pieces.inputs import Availability, Fetch, Places
from placeprobe.pieces.recipe import Recipe
from placeprobe.pieces.vectors import Average
from placeprobe.places.dataset import Account, DatasetEntry
from placeprobe.probing.probes.probe import Probe
from placeprobe.probing.protocols import Design
from placeprobe.vectors.model import Model, Reading

R = TypeVar("R", bound=Recipe)


@dataclass(frozen=True)
class PlaceSet:
    name: str
    entry: DatasetEntry
    piece: Places
    account: Account


@dataclass(frozen=True)
class LeftOut:
    dataset: str
    task: str
    reason: str


@dataclass(frozen=True)
class Cell(Generic[R]):
    """One model's piece for one dataset."""

    model: str
    dataset: str
    piece: R


@dataclass(frozen=True)
class Trial:
    """A task and its controls."""

    model: str
    dataset: str
    context: str
    design: Design
    probe: str
    seed: int
    fits: list[Fit]

    @property
    def where(self) -> str:
        return self.dataset if self.context == "mean" else f"{self.dataset}, “{self.context}”"

    def why_unmeasured(self) -> str | None:
        return self.fits[0].record().get("why")


@dataclass(frozen=True)
class ComparedModel:
    model: Model
    files: Fetch | None
    tried: Availability | None

    @property
    def unavailable(self) -> bool:
        return bool(self.tried) and not self.files


@dataclass(frozen=True)
class Comparison:
    """What both protocols report: models, on datasets."""

    models: list[ComparedModel]
    datasets: list[PlaceSet]
    vectors: list[Cell[Average]]
    tasks: list[str]  # in the order of the tables
    trials: list[Trial]
    left_out: list[LeftOut]
    reading: Reading
    probes: list[tuple[str, Probe]]
    controls: int
    seeds: list[int]
    common_places: bool
    note: str | None

    @property
    def labels(self) -> dict[str, str]:
        return {compared.model.name: compared.model.label for compared in self.models}

    @property
    def probe_titles(self) -> dict[str, str]:
        return {name: probe.titled(name) for name, probe in self.probes}

    def tables(self) -> dict[str, pd.DataFrame]:
        return {dataset.name: dataset.piece.table() for dataset in self.datasets}
