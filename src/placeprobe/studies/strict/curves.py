"""Scores against a layer's depth, and against the number of training places (anchors)."""

import pandas as pd

from placeprobe.reporting.charts import Curve, Curves, Point, curves_figure
from placeprobe.reporting.document import Block, Image, Table
from placeprobe.scoring.bootstrap import Estimate
from placeprobe.scoring.condition import Condition
from placeprobe.scoring.fits import examples_by_layer, scored_on
from placeprobe.scoring.formats import TOO_FEW, number
from placeprobe.studies.strict.findings import Findings
from placeprobe.studies.strict.results import StrictResults, by_model


def layers(findings: Findings) -> list[Block]:
    results, panels = findings.results, []
    cells: dict[str, dict[str, str]] = {}
    for condition in results.conditions:
        curves = []
        for model, (trial,) in by_model(results.study.sweeps, condition).items():
            found = examples_by_layer(trial.fits[0])
            scores = {layer: condition.score(examples) for layer, examples in found.items()}
            if best := condition.best_of(scores):
                curves.append(_by_depth(results, condition, model, scores))
                cell = f"{number(scores[best].value, condition.digits)} at layer {best}"
                cells.setdefault(model, {})[condition.title] = cell
        if curves:
            level = _best_baseline(findings, condition)
            panels.append(
                Curves(condition.title, "relative depth", condition.task.unit, curves, level)
            )
    if not panels:
        return []
    header = ["Model", *(condition.title for condition in results.conditions)]
    rows = [
        [results.labels[model], *(own.get(title, TOO_FEW) for title in header[1:])]
        for model, own in cells.items()
    ]
    caption = (
        "The score of a probe on each layer, with 95% confidence intervals, for the lowest seed. "
        "Depth 0 is the embedding layer, and depth 1 is the last layer. The dotted line is the "
        "best baseline."
    )
    best_layers = "The best layer. It is chosen on the test places, so its score is optimistic."
    return [
        Image("layers", curves_figure(panels), caption, panels),
        Table("layers", best_layers, header, rows, folded=True),
    ]


def _by_depth(
    results: StrictResults, condition: Condition, model: str, scores: dict[str, Estimate]
) -> Curve:
    depths = [int(layer) / max(len(scores) - 1, 1) for layer in scores]
    points = [
        Point.of(f"layer {layer}", score, condition.digits) for layer, score in scores.items()
    ]
    return _curve(results, model, depths, points)


def _best_baseline(findings: Findings, condition: Condition) -> Point | None:
    results = findings.results
    scores = {
        name: s for name, s in findings.scores(condition).items() if name in results.baselines
    }
    best = condition.best_of(scores)
    return Point.of(results.labels[best], scores[best], condition.digits) if best else None


def anchors(results: StrictResults) -> list[Block]:
    if not results.mapped:
        return []
    panels, tables = [], []
    for position, condition in enumerate(results.mapped, 1):
        own = (each for each in results.study.geometries if each.dataset == condition.name)
        found = {each.model: each.piece.record() for each in own}
        cells: dict[str, dict[str, float]] = {model: {} for model in found}
        curves = []
        for model, result in found.items():
            if "why" in result:
                continue
            curve = pd.DataFrame(result["curve"])
            points = [
                Point(f"{count:,} anchors", number(km, condition.digits), km, km, km)
                for count, km in zip(curve["anchors"], curve["km"], strict=True)
            ]
            curves.append(_curve(results, model, curve["anchors"].tolist(), points))
            cells[model] = {
                "all" if p["all"] else str(p["anchors"]): p["km"] for p in result["curve"]
            }
        counts = max((list(km) for km in cells.values()), key=len)
        rows = [
            [results.labels[model], f"{scored_on(results.study, model, condition.name).sum():,}"]
            + [number(found[model]["rho"]) if km else TOO_FEW]
            + [number(km.get(count), condition.digits) for count in counts]
            for model, km in cells.items()
        ]
        caption = (
            f"{condition.name}: ρ, and the mean error in km by the number of anchors, on the "
            "random split. Each model is scored on the places that it covers."
        )
        header = ["Model", "n", "ρ", *counts]
        tables.append(Table(f"anchors-{position}", caption, header, rows, folded=True))
        panels.append(Curves(condition.name, "anchors", "mean error (km)", curves, is_log=True))
    caption = "GPS error against the number of anchors. Baselines are dashed."
    return [
        "How well does a probe place the rest when it is trained on only a few places, the "
        "anchors? The tables also give ρ, which needs no probe: it is the rank correlation between "
        "the distance of two places' vectors and their distance on the ground.",
        Image("anchors", curves_figure(panels, (5, 3.3)), caption, panels),
        *tables,
    ]


def _curve(results: StrictResults, model: str, x: list[float], points: list[Point]) -> Curve:
    look = list(results.labels).index(model)
    return Curve(results.labels[model], look, x, points, model in results.baselines)
