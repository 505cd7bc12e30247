"""Charts as plain data. The page draws them with Plotly, and `curves_figure` with matplotlib."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from matplotlib.figure import Figure

from placeprobe.reporting import figures
from placeprobe.scoring.bootstrap import Estimate


@dataclass(frozen=True)
class Point:
    label: str
    text: str  # the score as tables show it
    value: float
    low: float
    high: float

    @classmethod
    def of(cls, label: str, score: Estimate, digits: int | None, among: int = 0) -> Self:
        return cls(label, score.text(digits, among), score.value, score.low, score.high)


@dataclass(frozen=True)
class Curve:
    label: str
    look: int  # its position among all the lines, which decides its colour
    x: list[float]
    points: list[Point]
    is_dashed: bool = False


@dataclass(frozen=True)
class Curves:
    title: str
    x_title: str
    y_title: str
    curves: list[Curve]
    level: Point | None = None  # drawn as a horizontal line
    is_log: bool = False


@dataclass(frozen=True)
class Ranking:
    """Scores one below the other, in groups."""

    title: str
    x_title: str
    groups: list[tuple[str, list[Point]]]
    winner: str | None  # the label of the point that gets a star
    note: str


def curves_figure(panels: Sequence[Curves], size: tuple[float, float] = (3.6, 2.7)) -> Figure:
    figure, all_axes = figures.panels(len(panels), size=size)
    for axes, panel in zip(all_axes, panels, strict=True):
        for curve in panel.curves:
            look = figures.look(curve.look, linestyle="--" if curve.is_dashed else "-")
            values, lows, highs = np.transpose([(p.value, p.low, p.high) for p in curve.points])
            axes.plot(curve.x, values, label=f" {curve.label}", **look)
            axes.fill_between(curve.x, lows, highs, color=look["color"], alpha=0.1, linewidth=0)
        if panel.level:
            axes.axhline(panel.level.value, color="#555555", ls=":", label="strongest baseline")
        if panel.is_log:
            figures.log_x(axes, "log", base=2)
        axes.set(title=panel.title, xlabel=panel.x_title, ylabel=panel.y_title)
    figures.shared_legend(figure)
    return figure
