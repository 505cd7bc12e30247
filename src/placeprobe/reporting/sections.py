"""What was run, and on how much: the closing sections of every report."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict

from placeprobe import __version__
from placeprobe.reporting.document import Block, Heading, Table
from placeprobe.scoring.fits import gather, name_facts
from placeprobe.scoring.formats import NOTHING
from placeprobe.scoring.study import ComparedModel, Comparison, LeftOut, PlaceSet, Trial
from placeprobe.settings import Part


def unavailable(models: list[ComparedModel]) -> list[Block]:
    """Why each unavailable model is so."""
    return [
        f"{compared.model.label} is unavailable: {compared.tried.error()}"
        for compared in models
        if compared.tried and compared.unavailable
    ]


def coverage(comparison: Comparison) -> list[Block]:
    datasets, rows = comparison.tables(), []
    for cell in comparison.vectors:
        places = datasets[cell.dataset]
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
        rows.append([comparison.labels[cell.model], cell.dataset, *cells])
    caption = (
        "Places without a vector are left out of that model's scores. A name with an unknown "
        "token keeps its vector, as does one whose token also covers text beside it. Places that "
        "share a name share a vector."
    )
    if comparison.common_places:
        caption += (
            " With common_places, every model is scored on the places that all of them cover."
        )
    header = ["Model", "Dataset", "Places", "Covered", "Missing", "Unknown token"]
    header += ["Token straddles the edge", "Shared name"]
    return [Heading("Coverage"), Table("coverage", caption, header, rows, labels=2)]


def limits(comparison: Comparison) -> list[Block]:
    fits, titles = gather(comparison.trials, "fits"), comparison.labels
    if fits.empty:
        return []
    counts = fits.groupby(["probe", "task", "dataset", "model"], sort=False)["at_limit"]
    cells = counts.agg(lambda stopped: f"{stopped.sum()} of {len(stopped)}").unstack(sort=False)
    rows = [
        [comparison.probe_titles[probe], task, dataset, *row.fillna(NOTHING)]
        for (probe, task, dataset), row in cells.iterrows()
    ]
    caption = (
        "Fits that stopped at their iteration limit and not by converging, counting each fold, "
        "control and seed. Their scores depend on that limit."
    )
    header = ["Probe", "Task", "Dataset", *(titles[model] for model in cells)]
    return [Heading("Iteration limits"), Table("limits", caption, header, rows, labels=3)]


def left_out(entries: list[LeftOut], kind: str = "Task") -> list[Block]:
    rows = [[entry.dataset, entry.task, entry.reason] for entry in entries]
    table = Table("left-out", "", ["Dataset", kind, "Why"], rows, labels=3)
    return [Heading(f"{kind}s left out"), table] if rows else []


def unmeasured(
    labels: Mapping[str, str], trials: Iterable[Trial], others: Iterable[list[str]] = ()
) -> list[Block]:
    """`others` are further rows."""
    rows = [
        [
            labels[each.model],
            each.dataset,
            f"{each.design.name}, {each.design.split.title}, seed {each.seed}",
            why,
        ]
        for each in trials
        if (why := each.why_unmeasured())
    ]
    rows = [list(row) for row in dict.fromkeys(map(tuple, [*rows, *others]))]
    table = Table("unmeasured", "", ["Model", "Dataset", "Task", "Why"], rows, labels=4)
    return [Heading("Not measured"), table] if rows else []


def as_read(datasets: list[PlaceSet]) -> list[Block]:
    """The user's own tables."""
    rows = [
        [each.name, field, header, each.account.first_row[field]]
        for each in datasets
        for field, header in each.account.headers.items()
    ]
    table = Table("as-read", "", ["Dataset", "Field", "From the column", "First row"], rows, 4)
    cautions = dict.fromkeys(text for each in datasets for text in each.account.warnings)
    blocks: list[Block] = [Heading("How the tables were read"), table] if rows else []
    return [*blocks, *(f"Warning: {text}" for text in cautions)]


def provenance(comparison: Comparison) -> list[Block]:
    data = [
        [
            each.name,
            str(each.entry.source),
            f"{each.piece.count:,}",
            f"{each.entry.min_population:,.0f}" if each.entry.min_population else NOTHING,
            f"{each.entry.folds} folds" if each.entry.folds else "80/20",
        ]
        for each in comparison.datasets
    ]
    settings = asdict(comparison.reading)
    settings |= {"controls": comparison.controls, "seeds": comparison.seeds}
    rows = [[key, _listed(value)] for key, value in settings.items()]
    rows += [
        [name, _listed({"kind": each.kind, **_options(each)})] for name, each in comparison.probes
    ]
    rows.append(["software", _software(comparison)])
    header = ["Dataset", "Source", "Places", "Least population", "Split"]
    return [
        *as_read(comparison.datasets),
        Heading("What was run"),
        models_run(comparison.models),
        Table("datasets", "The split is that of the paper's protocol.", header, data, labels=2),
        Table("settings", "", ["Setting", "Value"], rows, labels=2),
        *(
            f"{each.name}, {key}: {_listed(value)}"
            for each in comparison.datasets
            for key in ("where", "contexts")
            if (value := getattr(each.entry, key))
        ),
        "The built-in places and borders are from GeoNames (CC BY 4.0).",
    ]


def models_run(models: list[ComparedModel]) -> Table:
    rows = [
        [e.model.label, e.model.identifier, _revision(e), _listed(_options(e.model.source))]
        for e in models
    ]
    return Table("models", "", ["Model", "Source", "Revision", "Options"], rows, labels=4)


def _revision(compared: ComparedModel) -> str:
    if not compared.files:
        return "unavailable" if compared.unavailable else NOTHING
    if content := compared.files.content:
        return f"content {content[:12]}"
    return compared.files.record()["revision"] or NOTHING


def _options(part: Part) -> dict[str, object]:
    """Without those that only save time or space, unless they are on."""
    off = {"products": "float32", "store": "float32", "keep_layers": "all"}
    return {key: value for key, value in part if key not in off or value != off[key]}


def _listed(value: object) -> str:
    if isinstance(value, dict):
        shown = {k: v for k, v in value.items() if v is not None and v is not False}
        parts = (
            f"{k} ({_listed(v)})" if isinstance(v, dict | list) else f"{k} {v}"
            for k, v in shown.items()
        )
        return ", ".join(parts) or NOTHING
    if isinstance(value, list):
        return "; ".join(f"{v:g}" if isinstance(v, float) else str(v) for v in value)
    return str(value)


def _software(comparison: Comparison) -> str:
    """The versions and devices that the pieces recorded, which may differ from today's."""
    notes = [cell.piece.record()["notes"] for cell in comparison.vectors]
    notes += [fit.record() for trial in comparison.trials for fit in trial.fits]
    used = sorted({f"{name} {v}" for note in notes for name, v in note["versions"].items()})
    devices = sorted({note.get("device", "cpu") for note in notes})
    return f"placeprobe {__version__}, {', '.join(used)}; on {' and '.join(devices)}"
