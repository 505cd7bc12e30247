"""The report of the atlas study: results/atlas.md."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

from placeprobe.reporting.closing import closing
from placeprobe.reporting.document import Block, Heading, Image, Table, titled
from placeprobe.scoring.bootstrap import significant
from placeprobe.scoring.formats import number
from placeprobe.studies.atlas import figures
from placeprobe.studies.atlas.grid import CORPORA, Atlas, VectorDrift
from placeprobe.studies.atlas.results import TrainingCurve, training_curves
from placeprobe.vectors.average import distinct

NEIGHBOURS = 8


def atlas_report(study: Atlas) -> list[Block]:
    curves = training_curves(study, study.trials)
    one_probe = (
        "The score before training, and after training on each corpus. † marks a difference that "
        "is significant after Holm's correction for all the comparisons in the table. The "
        "mentioned and the unmentioned places are different places, so compare along a row."
    )
    two_probes = (
        "The same, with a separate probe for each group that has enough places. A single probe "
        "follows the larger group, so a gain in that group can look like a loss in the other."
    )
    blocks: list[Block] = [
        Heading("Can a model be taught the map?", level=1),
        *_introduction(study),
        Heading("Findings"),
        *_findings(study, curves, one_probe),
        *_findings(study, training_curves(study, study.within_groups), two_probes),
        _gains(study, curves),
        Heading("Training"),
        _training(study),
        Image("loss", figures.losses(study.runs, study.labels), "The training loss."),
    ]
    for position, model in enumerate(study.labels, 1):
        blocks += _one_model(study, model, [c for c in curves if c.model == model], position)
    settings = study.settings.model_dump(exclude={"models", "datasets", "watch"})
    return [*blocks, *closing(study, settings)]


def _one_model(
    study: Atlas, model: str, curves: list[TrainingCurve], position: int
) -> Iterator[Block]:
    drifts = [moved for moved in study.drifts if moved.run.model.name == model]
    yield Heading(study.labels[model])
    if curves:
        caption = "Scores over training. Bars are 95% confidence intervals."
        yield Image(f"scores-{position}", figures.scores(curves), caption)
    yield from map(_over_steps, curves)
    yield Heading("How far the vectors moved", 3)
    yield _drift(drifts)
    if len(drifts[0].drift.record().get("mentioned", [])) > 1:
        yield Image(f"drift-{position}", figures.drift(drifts), "The same distances, by layer.")
    yield from _neighbours(study, drifts)
    first_splits = {c.condition.name: c for c in reversed(curves) if c.condition.task.locates}
    if mapped := list(first_splits.values())[::-1]:
        caption = (
            "Where the probe puts each place, before and after training on the real atlas. The "
            "colour is the place's true continent."
        )
        yield Heading("Maps", 3)
        yield Image(f"maps-{position}", figures.before_and_after(mapped), caption)


def _introduction(study: Atlas) -> list[Block]:
    first, *others = {run.piece.corpus.digest: run.piece.corpus for run in study.runs}.values()
    mentioned = {name: first.mentions(dataset.places) for name, dataset in study.stored.items()}
    counts = (f"{m.sum():,} of the {len(m):,} places in {name}" for name, m in mentioned.items())
    more = " Each further seed has an atlas of its own." if others else ""
    sample = " ".join(f"“{line[:200]}”" for line in first.record()["sample"])
    return [
        f"Each model is trained on an atlas of {first.record()['lines']:,} lines, such as {sample} "
        f"The atlas mentions {' and '.join(counts)}. The other places are unmentioned.{more}",
        "The control is the same text with the names shuffled. It has the same words equally "
        "often, but no true facts, so whatever the real atlas achieves beyond it is due to "
        "geography. At each checkpoint, the strict protocol's probes are fitted afresh and scored "
        "on held-out places. Parentheses hold 95% confidence intervals from resampling countries. "
        "They do not cover the randomness of training itself, so check that several seeds "
        "(the key atlas.seeds) agree.",
        "The atlas states the borders between mentioned countries, so accuracy on those pairs "
        "measures recall, not inference. Only the unmentioned pairs, in which at least one country "
        "is never named, can show inference. The toy model has no vectors for unmentioned places.",
    ]


def _findings(study: Atlas, curves: list[TrainingCurve], caption: str) -> list[Block]:
    rows, changes = [], []
    for curve, group in ((each, group) for each in curves for group in each.groups):
        table, digits = curve.before_and_after(group), curve.condition.digits
        scores = (number(table.values(when).mean(), digits) for when in ("before", *CORPORA))
        rows.append([study.labels[curve.model], curve.condition.title_with_unit, group, *scores])
        for other in ("before", "shuffled"):
            by_seed = (table.values("real") - table.values(other)).groupby("seed").mean()
            seeds = ", ".join(number(each, digits) for each in by_seed)
            changes.append((rows[-1], table.difference("real", other), digits, seeds))
    verdicts = significant([estimate for _, estimate, _, _ in changes])
    for (row, estimate, digits, seeds), verdict in zip(changes, verdicts, strict=True):
        row += [estimate.text(digits) + (" †" if verdict else ""), seeds]
    header = ["Model", "Score", "Places", "Before", "Real", "Shuffled"]
    header += ["Real − before", "The same by seed", "Real − shuffled", "The same by seed"]
    return [Table("findings", caption, header, rows, labels=3)] if rows else []


def _gains(study: Atlas, curves: list[TrainingCurve]) -> Table:
    """Show the gain on all places together.

    A control's targets come from all places, so it would be no fair control for one group.
    """
    rows = []
    for curve in curves:
        condition = curve.condition
        ends = [("real", curve.steps[0]), *((corpus, curve.steps[-1]) for corpus in CORPORA)]
        gains = (condition.gain(curve.all_places(*end)).text(3) for end in ends)
        rows.append([study.labels[curve.model], condition.title, *gains])
    caption = (
        "The gain over the probe's permutation control, on all the places that a model covers: "
        "PER for GPS, and selectivity for borders."
    )
    return Table("gains", caption, ["Model", "Score", "Before", "Real", "Shuffled"], rows, labels=2)


def _training(study: Atlas) -> Table:
    rows = []
    for run in study.runs:
        record = run.piece.record()
        objective = record["objective"] + (", with a new head" if record.get("new_weights") else "")
        losses = (number(record["loss"][end], 3) for end in (0, -1))
        labels = [study.labels[run.model.name], run.piece.variant, objective]
        rows.append([*labels, str(run.seed), f"{record['steps'][-1]:,}", *losses])
    header = ["Model", "Corpus", "Objective", "Seed", "Steps", "First loss", "Last loss"]
    return Table("training", "", header, rows, labels=3)


def _over_steps(curve: TrainingCurve) -> Table:
    digits, columns = curve.condition.digits, list(product(curve.groups, CORPORA))
    rows = []
    for step in curve.steps:
        scores = (curve.scores[corpus, step, group] for group, corpus in columns)
        rows.append([f"{step:,}", *(score.text(digits) for score in scores)])
    header = ["Step", *(f"{corpus}, {group}" for group, corpus in columns)]
    return Table("steps", curve.condition.title_with_unit, header, rows)


def _drift(drifts: list[VectorDrift]) -> Table:
    rows = [
        [moved.dataset, moved.run.piece.variant, group, *map(number, lengths)]
        for moved in drifts
        for group, lengths in moved.drift.record().items()
    ]
    layers = [f"Layer {layer}" for layer in range(len(rows[0]) - 3)]
    caption = (
        "The distance from a name's vector before training to its vector after training, "
        "divided by the length of the vector before."
    )
    return Table("drift", caption, ["Dataset", "Corpus", "Places", *layers], rows, labels=3)


def _neighbours(study: Atlas, drifts: list[VectorDrift]) -> list[Block]:
    rows, pieces, mentioned = [], {}, drifts[0].drift.corpus.record()["mentioned"]
    for moved in drifts:
        pieces[moved.dataset, "before"] = moved.before
        pieces[moved.dataset, f"after the {moved.run.piece.variant} atlas"] = moved.after
    for name, ((dataset, when), piece) in product(study.settings.watch, pieces.items()):
        names = distinct(study.stored[dataset].places["name"])
        if name in names:
            vectors = np.load(piece.path(".npy"))
            units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
            cosines = pd.Series(units @ units[names.index(name)], names).drop(name).dropna()
            nearest = ", ".join(cosines.nlargest(NEIGHBOURS).index) or "no vector"
            group = "mentioned" if name in mentioned else "unmentioned"
            rows.append([f"{name} ({group})", when, nearest])
    table = Table("neighbours", "", ["Place", "When", "Nearest names by cosine"], rows, labels=3)
    return titled("Nearest neighbours", table, 3)
