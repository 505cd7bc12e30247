"""Scores against depth, and against the number of anchors."""

from typing import Any

import pandas as pd

from placeprobe.files import PathLike
from placeprobe.reporting import figures
from placeprobe.reporting.document import Block, Heading, Image, Table
from placeprobe.reporting.formats import TOO_FEW, number
from placeprobe.studies.common.scores import scored_on
from placeprobe.studies.strict.results import StrictResults


def layers(results: StrictResults, scores: pd.DataFrame, folder: PathLike) -> list[Block]:
    swept = scores.query("layer != 'mean' and permutation == 0")
    if swept.empty:
        return []
    figure, panels = figures.panels(len(results.settings))
    cells: dict[str, dict[str, str]] = {}
    for axes, setting in zip(panels, results.settings, strict=True):
        main = swept[swept["metric"] == setting.task.metric]
        for model, own in setting.rows(main).groupby("model", sort=False):
            curve = pd.Series(own["value"].to_numpy(), own["layer"].astype(int))
            axes.plot(curve, label=results.labels[model], **_look(results, model))
            best = curve.idxmax() if setting.task.higher_is_better else curve.idxmin()
            cell = f"{number(curve[best], setting.digits)} at {best}"
            cells.setdefault(model, {})[setting.title] = cell
        axes.set(title=setting.title, xlabel="layer", ylabel=setting.task.unit)
        axes.locator_params(axis="x", integer=True)
    figures.shared_legend(figure)
    caption = "The best layer's score. It is picked by test scores, so it is slightly optimistic."
    header = ["Model", *(setting.title for setting in results.settings)]
    rows = [
        [results.labels[model], *(own.get(title, TOO_FEW) for title in header[1:])]
        for model, own in cells.items()
    ]
    return [
        Heading("Layers", 3),
        Image(
            figures.save(figure, folder, "layers"),
            "The score of each layer alone. Layer 0 is the embeddings. The lowest seed is used.",
        ),
        Table("layers", caption, header, rows),
    ]


def anchors(results: StrictResults, folder: PathLike) -> list[Block]:
    if not results.mapped:
        return []
    figure, panels = figures.panels(len(results.mapped), size=(5, 3.3))
    tables: list[Block] = []
    for position, (axes, setting) in enumerate(zip(panels, results.mapped, strict=True), 1):
        own = (each for each in results.study.geometries if each.dataset == setting.name)
        found = {each.model: each.piece.record() for each in own}
        cells: dict[str, dict[str, float]] = {model: {} for model in found}
        for model, result in found.items():
            if "why" in result:
                continue
            curve = pd.DataFrame(result["curve"])
            axes.plot(
                curve["anchors"], curve["km"], label=results.labels[model], **_look(results, model)
            )
            cells[model] = {
                "all" if p["all"] else str(p["anchors"]): p["km"] for p in result["curve"]
            }
        counts = max((list(km) for km in cells.values()), key=len)
        rows = [
            [results.labels[model], f"{scored_on(results.comparison, model, setting.name).sum():,}"]
            + [number(found[model]["rho"]) if km else TOO_FEW]
            + [number(km.get(count), setting.digits) for count in counts]
            for model, km in cells.items()
        ]
        caption = (
            f"{setting.name}: ρ, and the mean error in km by the number of anchors, on the random "
            "split. Each model is scored on the places that it covers."
        )
        tables.append(Table(f"anchors-{position}", caption, ["Model", "n", "ρ", *counts], rows))
        figures.log_x(axes, "log", base=2)
        axes.set(title=setting.name, xlabel="anchors", ylabel="mean error (km)")
    figures.shared_legend(figure)
    return [
        Heading("Do they know the way?", 3),
        "Told where a few anchor places are, how well does a model place the rest? And with no "
        "probe at all: ρ is the rank correlation of the distance between two vectors with the "
        "distance on the ground.",
        Image(figures.save(figure, folder, "anchors"), "GPS error against the number of anchors."),
        *tables,
    ]


def _look(results: StrictResults, model: str) -> dict[str, Any]:
    line = "--" if model in results.baselines else "-"
    return figures.look(list(results.labels).index(model)) | {"linestyle": line}
