"""What every source of vectors gives."""

from abc import abstractmethod
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from placeprobe.arrays import Floats
from placeprobe.settings import Part

#: Positions among the names [b], and those names' vectors [layers, b, width].
Batch = tuple[Sequence[int], Floats]


@dataclass
class Encoding:
    batches: Iterable[Batch]
    #: For each name: its number of `tokens`, and whether one is `unknown` or `straddles` its edge.
    per_name: dict[str, list[int]] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)


class Source(Part):
    """A kind of model. Its fields are the keys of `model_catalog` that apply to it."""

    contextual: ClassVar[bool] = False
    has_files: ClassVar[bool] = True
    #: Of a lookup's vectors, or a guess at it.
    width: ClassVar[int] = 300

    @property
    def is_untrained(self) -> bool:
        return False

    def check(self, path: str) -> None:
        """Refuse what a glance at a local file shows, even if its vectors are stored already."""

    @abstractmethod
    def encode(
        self, path: str, names: Sequence[str], contexts: Sequence[str], pooling: str, device: str
    ) -> Generator[Encoding, None, None]:
        """The distinct names in each context. A name that the model at `path` lacks gets NaN."""


class Lookup(Source):
    """A source with one vector for a name, whatever the context."""

    @abstractmethod
    def vectors(self, path: str, names: Sequence[str]) -> Floats:
        """[names, width]"""

    def encode(
        self, path: str, names: Sequence[str], contexts: Sequence[str], pooling: str, device: str
    ) -> Generator[Encoding, None, None]:
        vectors = self.vectors(path, names).astype(np.float32, copy=False)
        for _ in contexts:
            yield Encoding([(range(len(names)), vectors[None])])
