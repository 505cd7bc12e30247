"""The atlas study's figures."""

from itertools import product
from typing import Any

from matplotlib.figure import Figure

from placeprobe.places.regions import regions_of
from placeprobe.reporting import maps
from placeprobe.reporting.figures import COLOURS, panels, shared_legend
from placeprobe.studies.atlas.grid import CORPORA, TrainingRun, VectorDrift
from placeprobe.studies.atlas.results import TrainingCurve
from placeprobe.studies.atlas.steps.recipes import GROUPS


def _look(corpus: str, group: str = GROUPS[0]) -> dict[str, Any]:
    return {"color": COLOURS[CORPORA.index(corpus)], "linestyle": ["-", "--"][GROUPS.index(group)]}


def scores(curves: list[TrainingCurve]) -> Figure:
    figure, grid = panels(len(curves), columns=2, size=(4.6, 3))
    for axes, curve in zip(grid, curves, strict=True):
        for shift, (corpus, group) in enumerate(product(CORPORA, curve.groups)):
            found = [curve.scores[corpus, step, group] for step in curve.steps]
            steps = [step + (shift - 1.5) * curve.steps[-1] / 100 for step in curve.steps]
            look, label = _look(corpus, group), f"{corpus}, {group}"
            values, lows, highs = zip(*((e.value, e.low, e.high) for e in found), strict=True)
            axes.plot(steps, values, marker="o", markersize=3, label=label, **look)
            axes.vlines(steps, lows, highs, look["color"], alpha=0.4)
        axes.set(title=curve.condition.title, xlabel="step", ylabel=curve.condition.task.unit)
    shared_legend(figure, columns=4)
    return figure


def losses(runs: list[TrainingRun], labels: dict[str, str]) -> Figure:
    figure, grid = panels(len(labels), size=(4.6, 3))
    for axes, (model, label) in zip(grid, labels.items(), strict=True):
        for run in (run for run in runs if run.model.name == model):
            record, corpus = run.piece.record(), run.piece.variant
            axes.plot(record["steps"], record["loss"], label=corpus, **_look(corpus))
        axes.set(title=label, xlabel="step", ylabel="training loss")
    shared_legend(figure)
    return figure


def drift(drifts: list[VectorDrift]) -> Figure:
    datasets = list(dict.fromkeys(moved.dataset for moved in drifts))
    figure, grid = panels(len(datasets), size=(4.6, 3))
    for moved in drifts:
        axes, corpus = grid[datasets.index(moved.dataset)], moved.run.piece.variant
        for group, lengths in moved.drift.record().items():
            label = f"{corpus}, {group}"
            axes.plot(lengths, marker="o", markersize=3, label=label, **_look(corpus, group))
        axes.set(title=moved.dataset, xlabel="layer", ylabel="distance moved / length")
        axes.locator_params(axis="x", integer=True)
    shared_legend(figure, columns=4)
    return figure


def before_and_after(curves: list[TrainingCurve]) -> Figure:
    figure, grid = panels(2 * len(curves), columns=2, size=(5.5, 3))
    for axes, (curve, end) in zip(grid, product(curves, (0, -1)), strict=True):
        step = curve.steps[end]
        placed = curve.condition.placed(curve.all_places("real", step))
        title = f"{curve.condition.name}, step {step:,}: {placed['value'].mean():,.0f} km"
        places = curve.condition.places
        maps.draw_predictions(axes, placed, regions_of(places), maps.Frame.around(places), title)
    shared_legend(figure)
    return figure
