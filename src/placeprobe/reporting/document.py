"""A document as plain data. It holds no markup, so whatever users wrote stays text."""

from collections.abc import Sequence
from dataclasses import dataclass

from placeprobe.reporting.charts import Curves


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True)
class Table:
    name: str  # of its LaTeX file
    caption: str
    header: list[str]
    rows: list[list[str]]
    labels: int = 1  # how many columns hold text and not numbers
    folded: bool = False  # long, so a page shows it on demand
    best: frozenset[tuple[int, int]] = frozenset()  # the cells that a page marks, as row and column


@dataclass(frozen=True)
class Image:
    path: str
    caption: str
    panels: Sequence[Curves] = ()  # what it shows, so that a page can draw that itself


#: A string is a paragraph.
Block = Heading | Table | Image | str
