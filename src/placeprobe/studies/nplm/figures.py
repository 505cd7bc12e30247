"""The toy study's figures."""

import numpy as np
from matplotlib.figure import Figure

from placeprobe.reporting.figures import COLOURS, log_x, panels, shared_legend
from placeprobe.studies.nplm.runs import TrainedExperiment, unit


def losses(runs: list[TrainedExperiment]) -> Figure:
    figure, grid = panels(len(runs), size=(3.4, 2.3))
    for axes, run in zip(grid, runs, strict=True):
        lines = axes.plot(run.facts["steps"], run.by_seed["loss"].T, color=COLOURS[0], lw=0.8)
        lines[0].set_label("each seed")
        axes.axhline(run.facts["floor"], color=COLOURS[3], linestyle="--", label="floor")
        log_x(axes, "symlog", linthresh=10)
        axes.set(title=run.name, xlabel="step", ylabel="loss", xlim=(0, None))
    shared_legend(figure)
    return figure


def similarities(runs: list[TrainedExperiment]) -> Figure:
    figure, grid = panels(len(runs), size=(3.4, 2.3))
    pairs = list(dict.fromkeys(tuple(pair) for run in runs for pair in run.facts["pairs"]))
    for axes, run in zip(grid, runs, strict=True):
        for pair in run.facts["pairs"]:
            steps, cosines = run.facts["steps"], run.similarity(*pair)
            colour = COLOURS[pairs.index(tuple(pair)) % len(COLOURS)]
            axes.plot(steps, cosines.mean(axis=0), color=colour, label="/".join(pair))
            axes.fill_between(steps, cosines.min(0), cosines.max(0), color=colour, alpha=0.15, lw=0)
        axes.set(title=run.name, xlabel="step", ylabel="cosine", ylim=(-1.05, 1.05))
    shared_legend(figure)
    return figure


def heat_maps(runs: list[TrainedExperiment]) -> Figure:
    figure, grid = panels(len(runs), size=(3.4, 3.2))
    for axes, run in zip(grid, runs, strict=True):
        words, vectors = run.facts["followed"], unit(run.by_seed["vectors"][:, -1])
        cosines = (vectors @ vectors.transpose(0, 2, 1)).mean(axis=0)
        image = axes.imshow(cosines, cmap="RdBu_r", vmin=-1, vmax=1)
        axes.set_xticks(range(len(words)), words, rotation=90, fontsize=7)
        axes.set_yticks(range(len(words)), words, fontsize=7)
        axes.set_title(run.name)
    figure.colorbar(image, ax=grid, label="cosine", shrink=0.5)
    return figure


def paths(runs: list[TrainedExperiment]) -> Figure:
    """Draw the path of each word over training. The embeddings must have two dimensions."""
    figure, grid = panels(len(runs), columns=2, size=(6, 5))
    for axes, run in zip(grid, runs, strict=True):
        for position, word in enumerate(run.facts["followed"]):
            path, colour = run.path(word)[0], COLOURS[position % (len(COLOURS) - 1)]
            axes.plot(*path.T, color=colour, linewidth=0.9)
            axes.plot(*path[0], "o", color=colour, markerfacecolor="white", markersize=4)
            axes.plot(*path[-1], "o", color=colour, markersize=5)
            # Words of one kind end close together, so their labels go to different sides.
            offset = 13 * np.array([np.cos(2.4 * position), np.sin(2.4 * position)])
            label = axes.annotate(word, path[-1], offset, textcoords="offset points")
            label.set(color=colour, horizontalalignment="center", verticalalignment="center")
        axes.set(title=run.name, xlabel="first dimension", ylabel="second dimension")
    return figure
