"""atlas.md: what reading an atlas did to each model."""

from itertools import product

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from placeprobe.files import PathLike
from placeprobe.reporting import sections
from placeprobe.reporting.document import Block, Heading, Image, Table
from placeprobe.reporting.figures import save
from placeprobe.scoring.bootstrap import significant
from placeprobe.scoring.formats import number
from placeprobe.studies.atlas import figures
from placeprobe.studies.atlas.grid import CORPORA, Move
from placeprobe.studies.atlas.results import AtlasResults, Curve
from placeprobe.vectors.average import distinct

NEIGHBOURS = 8


def atlas_document(results: AtlasResults, folder: PathLike) -> list[Block]:
    study, curves = results.study, results.curves(results.study.moments)

    def image(figure: Figure, name: str, caption: str) -> Image:
        return Image(save(figure, folder, name), caption)

    blocks: list[Block] = [
        Heading("Can a model be taught the map?", level=1),
        *_introduction(results),
        Heading("Findings"),
        *_findings(
            results,
            curves,
            "The score before training, and after it on each corpus. † marks a difference that "
            "holds when the number of comparisons in its table is allowed for. The two groups are "
            "different places, so compare along a row.",
        ),
        *_findings(
            results,
            results.curves(study.within_groups),
            "The same with a probe of its own for each group that has enough places. One probe for "
            "both follows the larger group, so a gain there can look like a loss in the other.",
        ),
        _gains(results, curves),
        Heading("Training"),
        _training(results),
        image(figures.losses(study.runs, results.labels), "loss", "The training loss."),
    ]
    for position, (model, label) in enumerate(results.labels.items(), 1):
        own = [curve for curve in curves if curve.model == model]
        gps = [curve for curve in own if curve.setting.task.locates]
        mapped = list({curve.setting.name: curve for curve in reversed(gps)}.values())[::-1]
        moves = [move for move in study.moves if move.run.model.name == model]
        blocks.append(Heading(label))
        if own:
            caption = "Scores over training. Bars are 95% intervals."
            blocks.append(image(figures.scores(own), f"scores-{position}", caption))
        blocks += [
            *map(_over_steps, own),
            Heading("How far the vectors moved", 3),
            _drift(moves),
        ]
        if len(moves[0].drift.record().get("mentioned", [])) > 1:
            blocks.append(image(figures.drift(moves), f"drift-{position}", "The same, as curves."))
        blocks += _neighbours(results, moves)
        caption = (
            "Where the probe puts each place, before and after the real atlas. Colours are true "
            "continents."
        )
        if mapped:
            figure = figures.before_and_after(mapped)
            blocks += [Heading("Maps", 3), image(figure, f"maps-{position}", caption)]
    return [
        *blocks,
        *sections.unmeasured(results.labels, (moment.trial for moment in study.moments)),
        *sections.left_out(study.left_out),
        *sections.as_read(study.datasets),
    ]


def _introduction(results: AtlasResults) -> list[Block]:
    corpora = {run.piece.corpus.digest: run.piece.corpus for run in results.study.runs}
    first, *others = corpora.values()
    mentioned, record = {d: results.mentioned(first, d) for d in results.datasets}, first.record()
    counts = (f"{m.sum():,} of {len(m):,} in {name}" for name, m in mentioned.items())
    more = f" Each of {len(others)} more seed(s) has an atlas of its own." if others else ""
    sample = " ".join(f"“{line[:200]}”" for line in record["sample"])
    return [
        f"Each model reads an atlas of {record['lines']:,} lines, such as {sample} "
        f"It names {' and '.join(counts)}. The other places are unmentioned.{more}",
        "The control is the same text with the names shuffled: the same words equally often, and "
        "no true facts. What the real atlas does beyond the shuffled one is due to geography. At "
        "each checkpoint, the strict protocol's probes are fitted afresh to all places, and scored "
        "on held-out ones. Parentheses hold 95% intervals from resampling countries. They do not "
        "cover the chance in training itself, so see whether several `atlas.seeds` agree.",
        "The atlas states the borders between mentioned countries, so accuracy on those pairs "
        "measures recall, not inference. Only the unmentioned pairs, in which at least one country "
        "is never named, can show inference. The toy model has no vectors for unmentioned places.",
    ]


def _findings(results: AtlasResults, curves: list[Curve], caption: str) -> list[Block]:
    rows, changes = [], []
    for curve, group in ((each, group) for each in curves for group in each.groups):
        setting, start = curve.setting, curve.examples["real", 0, group]
        real, shuffled = (curve.examples[corpus, curve.steps[-1], group] for corpus in CORPORA)
        scores = (number(each["real"].mean(), setting.digits) for each in (start, real, shuffled))
        rows.append([results.labels[curve.model], setting.title_with_unit, group, *scores])
        for other in (start, shuffled):
            by_seed = (real["real"] - other["real"]).groupby("seed").mean()
            seeds = ", ".join(number(each, setting.digits) for each in by_seed)
            changes.append((rows[-1], setting.difference(real, other), setting.digits, seeds))
    verdicts = significant([estimate for _, estimate, _, _ in changes])
    for (row, estimate, digits, seeds), verdict in zip(changes, verdicts, strict=True):
        row += [estimate.text(digits) + (" †" if verdict else ""), seeds]
    header = ["Model", "Score", "Places", "Before", "Real", "Shuffled"]
    header += ["Real − before", "By seed", "Real − shuffled", "By seed"]
    return [Table("findings", caption, header, rows, labels=3)] if rows else []


def _gains(results: AtlasResults, curves: list[Curve]) -> Table:
    """Not by group: a control's targets come from all places, so it is no match for one group."""
    rows = []
    for curve in curves:
        setting = curve.setting
        ends = [("real", curve.steps[0]), *((corpus, curve.steps[-1]) for corpus in CORPORA)]
        pooled = (pd.concat(curve.examples[(*end, g)] for g in curve.groups) for end in ends)
        gains = (setting.gain(examples).text(3) for examples in pooled)
        rows.append([results.labels[curve.model], setting.title, *gains])
    caption = (
        "The gain over the probe's permutation control, on all the places that a model covers: "
        "PER for GPS, and selectivity for borders."
    )
    return Table("gains", caption, ["Model", "Score", "Before", "Real", "Shuffled"], rows, labels=2)


def _training(results: AtlasResults) -> Table:
    rows = []
    for run in results.study.runs:
        record = run.piece.record()
        objective = record["objective"] + (", with a new head" if record.get("new_weights") else "")
        losses = (number(record["loss"][end], 3) for end in (0, -1))
        labels = [results.labels[run.model.name], run.piece.variant, objective]
        rows.append([*labels, str(run.seed), f"{record['steps'][-1]:,}", *losses])
    header = ["Model", "Corpus", "Objective", "Seed", "Steps", "First loss", "Last loss"]
    return Table("training", "", header, rows, labels=3)


def _over_steps(curve: Curve) -> Table:
    setting, columns = curve.setting, list(product(curve.groups, CORPORA))
    rows = [
        [
            f"{step:,}",
            *(setting.score(curve.examples[c, step, g]).text(setting.digits) for g, c in columns),
        ]
        for step in curve.steps
    ]
    header = ["Step", *(f"{corpus}, {group}" for group, corpus in columns)]
    return Table("steps", setting.title_with_unit, header, rows)


def _drift(moves: list[Move]) -> Table:
    rows = [
        [move.dataset, move.run.piece.variant, group, *map(number, lengths)]
        for move in moves
        for group, lengths in move.drift.record().items()
    ]
    layers = [f"Layer {layer}" for layer in range(len(rows[0]) - 3)]
    caption = (
        "The distance from a name's vector before training to its vector after, over the former's "
        "length."
    )
    return Table("drift", caption, ["Dataset", "Corpus", "Places", *layers], rows, labels=3)


def _neighbours(results: AtlasResults, moves: list[Move]) -> list[Block]:
    rows, moments = [], {}
    for move in moves:
        moments[move.dataset, "before"] = move.before
        moments[move.dataset, f"after the {move.run.piece.variant} atlas"] = move.after
    for name, ((dataset, when), piece) in product(results.study.watch, moments.items()):
        names = distinct(results.datasets[dataset].places["name"])
        if name in names:
            vectors = np.load(piece.path(".npy"))
            units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
            cosines = units @ units[names.index(name)]
            order = (
                row
                for row in np.argsort(-cosines)
                if names[row] != name and np.isfinite(cosines[row])
            )
            nearest = ", ".join([names[row] for row in order][:NEIGHBOURS]) or "no vector"
            group = (
                "mentioned"
                if name in moves[0].drift.corpus.record()["mentioned"]
                else "unmentioned"
            )
            rows.append([f"{name} ({group})", when, nearest])
    table = Table("neighbours", "", ["Place", "When", "Nearest names by cosine"], rows, labels=3)
    return [Heading("Nearest neighbours", 3), table] if rows else []
