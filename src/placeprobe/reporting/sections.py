"""Sections that several reports share: what was left out, and how many places each model covers."""

from placeprobe.reporting.document import Block, Heading, Table, titled
from placeprobe.scoring.fits import gather, name_facts
from placeprobe.scoring.formats import NOTHING
from placeprobe.scoring.study import ComparedModel, LeftOut, ProbingStudy


def unavailable(models: list[ComparedModel]) -> list[Block]:
    """Say why each optional model that could not be fetched is missing."""
    return [
        f"{compared.model.label} is unavailable: {compared.tried.error()}"
        for compared in models
        if compared.tried and compared.unavailable
    ]


def coverage(study: ProbingStudy) -> list[Block]:
    rows = []
    for cell in study.vectors:
        places = study.stored[cell.dataset].places
        facts = name_facts(cell.piece, places)
        covered = facts["covered"] == 1
        counts = [
            len(places),
            covered.sum(),
            (~covered).sum(),
            *(facts[key].sum() if key in facts else None for key in ("unknown", "straddles")),
            (places["name"].duplicated(keep=False) & covered).sum(),
        ]
        cells = [NOTHING if count is None else f"{count:,}" for count in counts]
        rows.append([study.labels[cell.model], cell.dataset, *cells])
    caption = (
        "A place for which a model has no vector is left out of that model's scores. The last "
        "three columns count places that are still scored: the tokenizer has no token for a part "
        "of the name, a token spans both the name and the text beside it, or another place has the "
        "same name and so the same vector."
    )
    if study.common_places:
        caption += (
            " With common_places, every model is scored on the places that all of them cover."
        )
    header = ["Model", "Dataset", "Places", "Covered", "Missing", "Unknown token"]
    header += ["Token spans other text", "Shared name"]
    return [Heading("Coverage"), Table("coverage", caption, header, rows, labels=2)]


def limits(study: ProbingStudy) -> list[Block]:
    fits, titles = gather(study.trials, "fits"), study.labels
    if fits.empty:
        return []
    counts = fits.groupby(["probe", "task", "dataset", "model"], sort=False)["at_limit"]
    cells = counts.agg(lambda stopped: f"{stopped.sum()} of {len(stopped)}").unstack(sort=False)
    rows = [
        [study.probe_titles[probe], task, dataset, *row.fillna(NOTHING)]
        for (probe, task, dataset), row in cells.iterrows()
    ]
    caption = (
        "The number of fits that reached their iteration limit before they converged. Each fold, "
        "control task and seed counts as a fit. The scores of such fits depend on that limit."
    )
    header = ["Probe", "Task", "Dataset", *(titles[model] for model in cells)]
    return [Heading("Iteration limits"), Table("limits", caption, header, rows, labels=3)]


def left_out(entries: list[LeftOut], kind: str = "Task") -> list[Block]:
    rows = [[entry.dataset, entry.task, entry.reason] for entry in entries]
    return titled(f"{kind}s left out", Table("left-out", "", ["Dataset", kind, "Why"], rows, 3))


def models_left_out(rows: list[list[str]]) -> list[Block]:
    return titled("Models left out", Table("left-out-models", "", ["Model", "Why"], rows, 2))


def unmeasured(rows: list[list[str]]) -> list[Block]:
    distinct_rows = [list(row) for row in dict.fromkeys(map(tuple, rows))]
    header = ["Model", "Dataset", "Task", "Why"]
    return titled("Not measured", Table("unmeasured", "", header, distinct_rows, labels=4))
