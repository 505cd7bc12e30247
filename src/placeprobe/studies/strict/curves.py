"""Scores against depth, and against the number of anchors."""

import pandas as pd

from placeprobe.files import PathLike
from placeprobe.reporting import figures
from placeprobe.reporting.charts import Curve, Curves, Point, curves_figure
from placeprobe.reporting.document import Block, Image, Table
from placeprobe.scoring.bootstrap import Estimate
from placeprobe.scoring.condition import Setting
from placeprobe.scoring.fits import examples_by_layer, scored_on
from placeprobe.scoring.formats import TOO_FEW, number
from placeprobe.studies.strict.findings import Findings
from placeprobe.studies.strict.results import StrictResults, by_model


def layers(findings: Findings, folder: PathLike) -> list[Block]:
    results, panels = findings.results, []
    cells: dict[str, dict[str, str]] = {}
    for setting in results.settings:
        curves = []
        for model, (trial,) in by_model(results.study.sweeps, setting).items():
            found = examples_by_layer(trial.fits[0])
            scores = {layer: setting.score(examples) for layer, examples in found.items()}
            if best := setting.best_of(scores):
                curves.append(_by_depth(results, setting, model, scores))
                cell = f"{number(scores[best].value, setting.digits)} at {best}"
                cells.setdefault(model, {})[setting.title] = cell
        if curves:
            level = _best_baseline(findings, setting)
            panels.append(Curves(setting.title, "relative depth", setting.task.unit, curves, level))
    if not panels:
        return []
    header = ["Model", *(setting.title for setting in results.settings)]
    rows = [
        [results.labels[model], *(own.get(title, TOO_FEW) for title in header[1:])]
        for model, own in cells.items()
    ]
    caption = (
        "Each layer alone, with 95% intervals, under the lowest seed. Depth 0 is the embeddings "
        "and 1 the last layer. The dotted line is the best baseline."
    )
    best_layers = "The best layer's score. It is picked by test scores, so is slightly optimistic."
    return [
        Image(figures.save(curves_figure(panels), folder, "layers"), caption, panels),
        Table("layers", best_layers, header, rows, folded=True),
    ]


def _by_depth(
    results: StrictResults, setting: Setting, model: str, scores: dict[str, Estimate]
) -> Curve:
    depths = [int(layer) / max(len(scores) - 1, 1) for layer in scores]
    points = [setting.point(f"layer {layer}", score) for layer, score in scores.items()]
    return _curve(results, model, depths, points)


def _best_baseline(findings: Findings, setting: Setting) -> Point | None:
    results = findings.results
    scores = {name: s for name, s in findings.scores(setting).items() if name in results.baselines}
    best = setting.best_of(scores)
    return setting.point(results.labels[best], scores[best]) if best else None


def anchors(results: StrictResults, folder: PathLike) -> list[Block]:
    if not results.mapped:
        return []
    panels, tables = [], []
    for position, setting in enumerate(results.mapped, 1):
        own = (each for each in results.study.geometries if each.dataset == setting.name)
        found = {each.model: each.piece.record() for each in own}
        cells: dict[str, dict[str, float]] = {model: {} for model in found}
        curves = []
        for model, result in found.items():
            if "why" in result:
                continue
            curve = pd.DataFrame(result["curve"])
            points = [
                Point(f"{count:,} anchors", number(km, setting.digits), km, km, km)
                for count, km in zip(curve["anchors"], curve["km"], strict=True)
            ]
            curves.append(_curve(results, model, curve["anchors"].tolist(), points))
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
        header = ["Model", "n", "ρ", *counts]
        tables.append(Table(f"anchors-{position}", caption, header, rows, folded=True))
        panels.append(Curves(setting.name, "anchors", "mean error (km)", curves, is_log=True))
    path = figures.save(curves_figure(panels, (5, 3.3)), folder, "anchors")
    return [
        "Told where a few anchor places are, how well does a model place the rest? And with no "
        "probe at all: ρ is the rank correlation of the distance between two vectors with the "
        "distance on the ground.",
        Image(path, "GPS error against the number of anchors. Baselines are dashed.", panels),
        *tables,
    ]


def _curve(results: StrictResults, model: str, x: list[float], points: list[Point]) -> Curve:
    look = list(results.labels).index(model)
    return Curve(results.labels[model], look, x, points, model in results.baselines)
