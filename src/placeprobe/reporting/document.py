"""A document as plain data. It holds no markup, so whatever users wrote stays text."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True)
class Command:
    text: str


@dataclass(frozen=True)
class Table:
    name: str  # of its LaTeX file
    caption: str
    header: list[str]
    rows: list[list[str]]
    labels: int = 1  # how many columns hold text and not numbers
    folded: bool = False  # long, so a page shows it on demand


@dataclass(frozen=True)
class Image:
    path: str
    caption: str


#: A string is a paragraph.
Block = Heading | Command | Table | Image | str
