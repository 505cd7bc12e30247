"""Recipes for what is measured on vectors."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar

import numpy as np

from placeprobe.arrays import Floats, Mask
from placeprobe.cost import SCIKIT_LEARN, Cost
from placeprobe.pieces.inputs import Places
from placeprobe.pieces.recipe import Needs, Recipe
from placeprobe.pieces.vectors import VECTOR_CODE, Average, Layers
from placeprobe.probing.fit import Outcome, TooFewPlaces, fit_block
from placeprobe.probing.probes.probe import Block, Probe, Size
from placeprobe.probing.probes.ridge import Ridge
from placeprobe.probing.splits import Split
from placeprobe.probing.stored import place_vectors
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

    def mean_vectors(self) -> Floats:
        """Return one vector for each place [places, width]. A place that does not count has NaN."""
        return dict(self.by_place())["mean"]


class Similarity(Analysis):
    rule, folder = "similarity", "similarity"

    @property
    def needs(self) -> Needs:
        return Needs(self.reading() + Cost(4 * self.places.count * self.vectors.shape[2], 1))


@dataclass(frozen=True)
class Geometry(Analysis):
    rule, folder = "geometry", "geometry"

    alphas: list[float]
    folds: int
    seed: int

    @property
    def needs(self) -> Needs:
        """The fits to fewer anchors cost about twice as much as that to all."""
        size = Size(self.places.count, self.vectors.shape[2], 1, 3, 3 * self.folds)
        return Needs(self.reading() + SCIKIT_LEARN + Ridge(alphas=self.alphas).cost_of(size))


@dataclass(frozen=True)
class Fit(Analysis):
    """A probe on a block of permutations. Permutation 0 is the real task."""

    rule, folder, suffixes = "probe", "probes", (".parquet", ".json")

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


class Refit(Fit):
    """The real task again, trained and tested within each of some subsets of the places."""

    def fit_within(self, subsets: dict[str, Mask]) -> dict[str, Outcome]:
        """Fit the probe to each subset. One that has too few places gets no outcome."""
        dataset, vectors, outcomes = self.places.dataset(), self.mean_vectors(), {}
        block = Block(self.seed, [0], self.task.classifies, self.device)
        for label, subset in subsets.items():
            within = np.where(subset[:, None], vectors, np.nan)
            with suppress(TooFewPlaces):  # The reports show that nothing was measured there.
                outcomes[label] = fit_block(
                    within, dataset, self.task, self.split, self.probe, block
                )
        return outcomes


@dataclass(frozen=True)
class Rematch(Refit):
    """On the places of each rival that lacks some of this model's, labelled by its digest."""

    rule, folder = "rematch", "rematches"

    rivals: list[Average]


@dataclass(frozen=True)
class Validation(Fit):
    """Trained and tested within the training places of a fixed split, to choose a setting by."""

    within: Split

    def by_place(self) -> Iterator[tuple[str, Floats]]:
        ((training, _),) = self.within.sides(self.places.table(), self.seed)
        for layer, vectors in super().by_place():
            yield layer, np.where(training[:, None], vectors, np.nan)
