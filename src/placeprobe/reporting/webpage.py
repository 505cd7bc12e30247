"""Sections as one page that needs no network. Its template and scripts are in page/."""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup
from plotly.offline import get_plotlyjs
from pydantic_core import to_json

from placeprobe.files import PathLike
from placeprobe.reporting.charts import Ranking
from placeprobe.reporting.document import Block
from placeprobe.reporting.figures import COLOURS


@dataclass(frozen=True)
class Chart:
    """It shows one of its panels at a time."""

    caption: str
    panels: Sequence[Ranking]


@dataclass(frozen=True)
class Map:
    data: dict[str, Any]


@dataclass(frozen=True)
class Fold:
    """What is shown on demand."""

    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Section:
    anchor: str
    title: str
    blocks: Sequence[Block | Chart | Map | Fold]

    def unfolded(self) -> Iterator[Block | Chart | Map]:
        for block in self.blocks:
            yield from block.blocks if isinstance(block, Fold) else [block]


def webpage(sections: list[Section]) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("placeprobe.reporting", "page"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters |= {"kind": lambda block: type(block).__name__, "json": _json}
    templates.filters["inline"] = inline
    content = {"sections": sections, "colours": COLOURS, "plotly": Markup(get_plotlyjs())}
    return templates.get_template("report.html").render(content)


def inline(image: PathLike) -> str:
    return f"data:image/png;base64,{base64.b64encode(Path(image).read_bytes()).decode()}"


def _json(value: Any) -> Markup:
    """Fit for a script element. JSON has no NaN."""
    return htmlsafe_json_dumps(value, lambda each: to_json(each, inf_nan_mode="null").decode())
