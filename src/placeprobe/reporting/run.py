"""What was run, and on how much: the closing sections of every report."""

from placeprobe import __version__
from placeprobe.files import read_json
from placeprobe.reporting.document import Block, Command, Heading, Table
from placeprobe.reporting.formats import NOTHING, PROBE_TITLES
from placeprobe.reporting.gather import Index, gather, labels, name_facts, read_datasets


def unavailable(index: Index) -> list[Block]:
    """Why each unavailable model is so, and how to try again."""
    blocks: list[Block] = [
        f"{model['label']} is unavailable: {read_json(model['availability'])['error']}"
        for model in index["models"]
        if is_unavailable(model)
    ]
    if blocks:
        blocks += [
            "To try again, add --forcerun try_fetch to the end of your command, as in:",
            Command("snakemake -j8 results/tables.md --forcerun try_fetch"),
        ]
    return blocks


def is_unavailable(model: dict[str, object]) -> bool:
    return bool(model["availability"]) and not model["record"]


def coverage(index: Index) -> list[Block]:
    datasets, titles = read_datasets(index), labels(index)
    rows = []
    for entry in index["vectors"]:
        places = datasets[entry["dataset"]]
        facts = name_facts(entry, places)
        covered = facts["covered"] == 1
        counts = [
            len(places),
            covered.sum(),
            (~covered).sum(),
            *(facts[key].sum() if key in facts else None for key in ("unknown", "straddles")),
            (places["name"].duplicated(keep=False) & covered).sum(),
        ]
        cells = [NOTHING if count is None else f"{count:,}" for count in counts]
        rows.append([titles[entry["model"]], entry["dataset"], *cells])
    caption = (
        "Places without a vector are left out of that model's scores. A name with an unknown "
        "token keeps its vector, as does one whose token also covers text beside it. Places that "
        "share a name share a vector."
    )
    if index["settings"]["common_places"]:
        caption += (
            " With common_places, every model is scored on the places that all of them cover."
        )
    header = ["Model", "Dataset", "Places", "Covered", "Missing", "Unknown token"]
    header += ["Token straddles the edge", "Shared name"]
    return [Heading("Coverage"), Table("coverage", caption, header, rows, labels=2)]


def limits(index: Index) -> list[Block]:
    fits, titles = gather(index, "fits"), labels(index)
    if fits.empty:
        return []
    counts = fits.groupby(["probe", "task", "dataset", "model"], sort=False)["at_limit"]
    cells = counts.agg(lambda stopped: f"{stopped.sum()} of {len(stopped)}").unstack(sort=False)
    rows = [
        [PROBE_TITLES.get(probe, probe), task, dataset, *row.fillna(NOTHING)]
        for (probe, task, dataset), row in cells.iterrows()
    ]
    caption = (
        "Fits that stopped at their iteration limit and not by converging, counting each fold, "
        "control and seed. Their scores depend on that limit."
    )
    header = ["Probe", "Task", "Dataset", *(titles[model] for model in cells)]
    return [Heading("Iteration limits"), Table("limits", caption, header, rows, labels=3)]


def left_out(index: Index) -> list[Block]:
    rows = [[entry["dataset"], entry["task"], entry["reason"]] for entry in index["left_out"]]
    table = Table("left-out", "", ["Dataset", "Task", "Why"], rows, labels=3)
    return [Heading("Tasks left out"), table] if rows else []


def provenance(index: Index) -> list[Block]:
    datasets = read_datasets(index)
    data = [
        [
            entry["name"],
            entry["source"],
            f"{len(datasets[entry['name']]):,}",
            f"{entry['min_population']:,.0f}" if entry["min_population"] else NOTHING,
            f"{entry['folds']} folds" if entry["folds"] else "80/20",
        ]
        for entry in index["datasets"]
    ]
    models = [
        [m["label"], m["source"], _revision(m), _listed(m["options"])] for m in index["models"]
    ]
    settings = index["settings"]
    shown = ("contexts", "layers", "pooling", "controls", "seeds")
    rows = [[key, _listed(settings[key])] for key in shown]
    rows += [[name, _listed(entry)] for name, entry in settings["probe_catalog"].items()]
    rows.append(["software", _software(index)])
    return [
        Heading("What was run"),
        Table("models", "", ["Model", "Source", "Revision", "Options"], models, labels=4),
        Table(
            "datasets", "", ["Dataset", "Source", "Places", "Least population", "Split"], data, 2
        ),
        Table("settings", "", ["Setting", "Value"], rows, labels=2),
        "The built-in places and borders are from GeoNames (CC BY 4.0).",
    ]


def _revision(model: dict[str, object]) -> str:
    if not model["record"]:
        return "unavailable" if is_unavailable(model) else NOTHING
    record = read_json(str(model["record"]))
    return record["revision"] or (
        f"content {record['content'][:12]}" if record["content"] else NOTHING
    )


def _listed(value: object) -> str:
    if isinstance(value, dict):
        shown = {k: v for k, v in value.items() if v is not None and v is not False}
        parts = (
            f"{k} ({_listed(v)})" if isinstance(v, dict) else f"{k} {v}" for k, v in shown.items()
        )
        return ", ".join(parts) or NOTHING
    return "; ".join(map(str, value)) if isinstance(value, list) else str(value)


def _software(index: Index) -> str:
    """The versions and devices that the pieces recorded, which may differ from today's."""
    notes = [read_json(entry["file"])["notes"] for entry in index["vectors"]]
    notes += [read_json(entry["file"]) for entry in index["fits"]]
    used = sorted({f"{name} {v}" for note in notes for name, v in note["versions"].items()})
    devices = sorted({note.get("device", "cpu") for note in notes})
    return f"placeprobe {__version__}, {', '.join(used)}; on {' and '.join(devices)}"
