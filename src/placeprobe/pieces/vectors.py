"""Recipes for vectors."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from placeprobe.arrays import Floats
from placeprobe.files import write_array, write_json
from placeprobe.models.fetch import may_be_recurrent
from placeprobe.models.spans import opens
from placeprobe.pieces.inputs import Fetch, Weights
from placeprobe.pieces.recipe import Needs, Recipe
from placeprobe.text import slug
from placeprobe.vectors.average import Shards, average, count_layers, merge_facts
from placeprobe.vectors.source import Source
from placeprobe.vectors.store import store_encoding

VECTOR_CODE = (".", "pieces", "models", "vectors")


@dataclass(frozen=True)
class Embedding(Recipe):
    """Every layer's vectors for a shard of names in one context."""

    folder, suffixes = "vectors", (".npy", ".json")

    source: Source
    weights: Weights | None
    step: int | None  # of the training that `weights` holds
    dataset: str  # for the path
    device: str = field(compare=False)
    names: list[str]
    context: str
    pooling: str

    @property
    def subject(self) -> str:
        """The wildcards {model}/{dataset}."""
        model = self.weights.name if self.weights else self.source.kind
        if self.step is not None:
            model += f"-step{self.step}"
        if self.source.is_untrained:
            model += "-untrained"
        return f"{model.replace('/', '-')}/{self.dataset}"

    @property
    def name(self) -> str:
        return f"{self.subject}/{slug(self.context.replace('{name}', '').lower()[:40] or 'name')}"

    @property
    def version(self) -> int:  # type: ignore[override]
        """Version 1 was wrong where the name comes first, and for recurrent models' layers."""
        is_recurrent = isinstance(self.weights, Fetch) and may_be_recurrent(self.weights.origin)
        return 2 if self.source.contextual and (opens(self.context) or is_recurrent) else 1

    @property
    def packages(self) -> tuple[str, ...]:
        return VECTOR_CODE if self.source.has_files else (*VECTOR_CODE, "places")

    @property
    def needs(self) -> Needs:
        gpu, count = self.source.contextual and self.device == "cuda", len(self.names)
        model = 1.5 * self.weights.megabytes() if self.weights else 0
        return Needs(int(1500 + model), 20 + count // 60, int(gpu), count < 1000 and not gpu)

    def make(self) -> None:
        path = self.weights.location(self.step) if self.weights else ""
        for each in self.source.encode(path, self.names, [self.context], self.pooling, self.device):
            store_encoding(each, len(self.names), self.subject, self.path(".npy"), self.path())


@dataclass(frozen=True)
class Layers:
    """All the embeddings of one model and dataset."""

    embeddings: list[list[Embedding]]  # for each context, its shards

    @property
    def subject(self) -> str:
        return self.embeddings[0][0].subject

    def paths(self, suffix: str = ".npy") -> Shards:
        return [[shard.path(suffix) for shard in shards] for shards in self.embeddings]

    def arrays(self) -> Iterator[tuple[str, Floats]]:
        """Each layer alone, averaged over the contexts."""
        for layer in range(count_layers(self.paths())):
            yield str(layer), average(self.paths(), [layer])


@dataclass(frozen=True)
class Average(Recipe):
    """One vector for each distinct name of a dataset."""

    folder, suffixes, packages = "averages", (".npy", ".json"), VECTOR_CODE

    states: Layers
    layers: list[int]

    @property
    def subject(self) -> str:
        return self.states.subject

    @property
    def name(self) -> str:
        first, *others = self.states.embeddings
        return f"{self.subject}/mean" if others else first[0].name

    @property
    def needs(self) -> Needs:
        count = sum(len(shard.names) for shard in self.states.embeddings[0])
        return Needs(mem_mb=600 + count // 20, disk=4000 * count)

    def make(self) -> None:
        vectors = average(self.states.paths(), self.layers, self.subject)
        write_array(self.path(".npy"), vectors)
        write_json(self.path(), merge_facts(self.states.paths(".json"), vectors))

    def arrays(self) -> Iterator[tuple[str, Floats]]:
        yield "mean", np.load(self.path(".npy"))
