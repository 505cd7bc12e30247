"""Recipes for what is measured on vectors."""

import warnings
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar

import numpy as np

from placeprobe.arrays import Floats, Mask
from placeprobe.cost import SCIKIT_LEARN, Cost
from placeprobe.errors import Caution
from placeprobe.files import write_json
from placeprobe.memory import TooLarge
from placeprobe.pieces.inputs import Places
from placeprobe.pieces.recipe import Needs, Recipe
from placeprobe.pieces.vectors import VECTOR_CODE, Average, Layers
from placeprobe.probing.fit import Outcome, TooFewPlaces, fit_block
from placeprobe.probing.geometry import anchor_curve, distance_correlation
from placeprobe.probing.probes.probe import Block, Probe, Size
from placeprobe.probing.probes.ridge import Ridge
from placeprobe.probing.similarity import similarity
from placeprobe.probing.splits import Split
from placeprobe.probing.stored import covered_by, place_vectors, save_fits, save_refits
from placeprobe.probing.tasks.task import Task
from placeprobe.text import slug

#: The width that is reckoned with before the vectors are there.
NARROW = 100


@dataclass(frozen=True)
class Analysis(Recipe):
    packages: ClassVar[tuple[str, ...]] = (*VECTOR_CODE, "places", "probing")

    vectors: Average | Layers
    places: Places
    common: list[Average]  # A place counts only if each of these has a vector for it.

    @property
    def name(self) -> str:
        return self.vectors.subject

    def reading(self) -> Cost:
        """Of the vectors by name and by place, and of the table."""
        layers, _, width = self.vectors.shape
        cost = Cost(self.places.count * (9 * width + 1000), self.places.count * width / 2e8)
        if isinstance(self.vectors, Layers):
            averaging = self.vectors.averaging(1)
            cost += Cost(averaging.memory, layers * averaging.seconds)
        return cost

    def by_place(self) -> Iterator[tuple[str, Floats]]:
        """The mean vectors, or each layer's."""
        places, common = self.places.table(), [peer.path() for peer in self.common]
        for layer, stored in self.vectors.arrays():
            yield layer, place_vectors(stored, places, common)

    def measure(self, measurement: Callable[[], dict[str, Any]]) -> None:
        """Record it, or why there is none."""
        try:
            record = measurement()
        except TooFewPlaces as error:
            record = {"why": str(error)}
        write_json(self.path(), record)


class Similarity(Analysis):
    folder = "similarity"

    @property
    def needs(self) -> Needs:
        return Needs(self.reading() + Cost(4 * self.places.count * self.vectors.shape[2], 1))

    def make(self) -> None:
        self.measure(lambda: similarity(dict(self.by_place())["mean"], self.places.table()))


@dataclass(frozen=True)
class Geometry(Analysis):
    folder = "geometry"

    alphas: list[float]
    folds: int
    seed: int

    @property
    def needs(self) -> Needs:
        """The fits to fewer anchors cost about twice as much as that to all."""
        size = Size(self.places.count, self.vectors.shape[2], 1, 3, 3 * self.folds)
        return Needs(self.reading() + SCIKIT_LEARN + Ridge(alphas=self.alphas).cost_of(size))

    def make(self) -> None:
        vectors, places = dict(self.by_place())["mean"], self.places.table()

        def both() -> dict[str, Any]:
            curve = anchor_curve(vectors, places, self.alphas, self.folds, self.seed)
            return distance_correlation(vectors, places, self.seed) | {"curve": curve}

        self.measure(both)


@dataclass(frozen=True)
class Fit(Analysis):
    """A probe on a block of permutations. Permutation 0 is the real task."""

    folder, suffixes = "probes", (".parquet", ".json")

    task: Task
    split: Split
    probe: Probe
    seed: int
    permutations: list[int]
    device: str = field(compare=False)
    #: Of the task on these places: how many examples it has, and how many numbers each target.
    extent: tuple[int, int] = field(compare=False)

    @property
    def name(self) -> str:
        probe = slug(self.probe.kind) + ("-layers" if isinstance(self.vectors, Layers) else "")
        draw = f"{slug(self.split.name)}-seed{self.seed}-p{self.permutations[0]}"
        return f"{self.vectors.subject}/{slug(self.task.kind)}/{probe}-{draw}"

    @property
    def needs(self) -> Needs:
        count, gpu, fits = self.places.count, self.device == "cuda", len(self.permutations)
        layers, _, width = self.vectors.shape
        folds = 1 if self.split.fixed else self.split.folds or 1
        (examples, outputs), features = self.extent, width * self.task.places_per_example
        rows = examples if self.split.fixed else int(examples * (1 - 1 / (self.split.folds or 5)))
        fitting = self.probe.cost_of(Size(rows, features, fits, outputs, folds))
        # A fold is made from all the features while the last is still held.
        holding = examples * (12 * features + fits * (50 * outputs + 250 * layers))
        return Needs(
            self.reading() + Cost(holding + fitting.memory, layers * fitting.seconds),
            gpu=int(gpu),
            small=not gpu and (count < 1000 or not (self.probe.slow or layers > 1)),
            disk=20 * count * (layers if layers > 1 else fits),
        )

    def require_room(self) -> None:
        self.probe.require_room(self.places.count, NARROW, len(self.permutations))

    def has_failed(self) -> bool:
        return self.is_stored() and "memory" in self.record().get("why", "")

    def real_as(self, kind: type["Fit"], **changes: Any) -> "Fit":
        """This fit's real task with no controls, as another kind of fit."""
        settings = {each.name: getattr(self, each.name) for each in fields(self)}
        settings.update(changes, permutations=[0])
        return kind(**settings)

    def make(self) -> None:
        dataset = self.places.dataset()
        block = Block(self.seed, self.permutations, self.task.classifies, self.device)
        try:
            outcomes = {
                layer: fit_block(vectors, dataset, self.task, self.split, self.probe, block)
                for layer, vectors in self.by_place()
            }
            why = None
        except (TooFewPlaces, TooLarge) as error:
            outcomes, why = {"mean": Outcome.empty()}, str(error)
            if isinstance(error, TooLarge):
                why += " The next run tries again."
            warnings.warn(f"{self.name} is not measured. {why}", Caution, stacklevel=1)
        save_fits(outcomes, self.device, why, self.path(), self.path(".parquet"))


class Refit(Fit):
    """The real task again, trained and tested within each of some subsets of the places."""

    @abstractmethod
    def subsets(self, covered: Mask) -> dict[str, Mask]:
        """By their labels, given the places that have a vector."""

    def make(self) -> None:
        dataset, vectors = self.places.dataset(), dict(self.by_place())["mean"]
        block = Block(self.seed, [0], self.task.classifies, self.device)
        subsets, outcomes = self.subsets(np.all(np.isfinite(vectors), axis=1)), {}
        for label, subset in subsets.items():
            within = np.where(subset[:, None], vectors, np.nan)
            with suppress(TooFewPlaces):  # The reports show that nothing was measured there.
                outcomes[label] = fit_block(
                    within, dataset, self.task, self.split, self.probe, block
                )
        save_refits(outcomes, list(subsets), self.path(), self.path(".parquet"))


@dataclass(frozen=True)
class Rematch(Refit):
    """On the places of each rival that lacks some of this model's, labelled by its digest."""

    folder = "rematches"

    rivals: list[Average]

    def subsets(self, covered: Mask) -> dict[str, Mask]:
        places = self.places.table()
        theirs = {rival.digest: covered_by(rival.path(), places) for rival in self.rivals}
        return {label: subset for label, subset in theirs.items() if (covered & ~subset).any()}


@dataclass(frozen=True)
class Validation(Fit):
    """Trained and tested within the training places of a fixed split, to choose a setting by."""

    within: Split

    def by_place(self) -> Iterator[tuple[str, Floats]]:
        ((training, _),) = self.within.sides(self.places.table(), self.seed)
        for layer, vectors in super().by_place():
            yield layer, np.where(training[:, None], vectors, np.nan)
