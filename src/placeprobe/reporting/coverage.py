"""Tables of how many places each model covers, and of the fits that did not converge."""

from placeprobe.reporting.document import Block, Heading, Table
from placeprobe.scoring.fits import gather, name_facts
from placeprobe.scoring.formats import NOTHING
from placeprobe.scoring.study import ProbingStudy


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
        "three columns count places that are scored despite a problem. An unknown token means that "
        "the tokenizer cannot represent a part of the name. A token may also span both the name "
        "and the text beside it. Places that share a name get the same vector."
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
