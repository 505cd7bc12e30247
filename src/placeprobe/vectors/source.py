"""What every source of vectors gives."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from placeprobe.arrays import Floats

#: Positions among the names [b], and those names' vectors [layers, b, width].
Batch = tuple[Sequence[int], Floats]


@dataclass
class Encoding:
    batches: Iterable[Batch]
    #: For each name: its number of `tokens`, and whether one is `unknown` or `straddles` its edge.
    per_name: dict[str, list[int]] = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)


class Source(ABC):
    @abstractmethod
    def encode(self, names: Sequence[str], context: str, pooling: str) -> Encoding:
        """Vectors for distinct names. A name that the source lacks gets NaN."""

    @contextmanager
    def opened(self, device: str) -> Iterator[None]:
        """Hold what encoding needs, such as a GPU."""
        yield


class Lookup(Source):
    """A source with one vector for a name, whatever the context."""

    @abstractmethod
    def vectors(self, names: Sequence[str]) -> Floats:
        """[names, width]"""

    def encode(self, names: Sequence[str], context: str, pooling: str) -> Encoding:
        return Encoding([(range(len(names)), self.vectors(names).astype(np.float32)[None])])
