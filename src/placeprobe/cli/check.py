"""`placeprobe check`: what a run would compute, download and store. It runs no job."""

import shutil
from collections import Counter
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from placeprobe.config import Config
from placeprobe.errors import ConfigError, ModelError, reason, suggest
from placeprobe.files import read_json
from placeprobe.plan.pieces import Piece
from placeprobe.plan.studies import Plan
from placeprobe.registry import build
from placeprobe.vectors import SOURCES
from placeprobe.vectors.average import resolve_layers
from placeprobe.vectors.fetch import WEIGHTS, count_states

TARGETS = {
    "results/tables.md": ["paper"],
    "results/scores.csv": ["paper"],
    "results/similarity.csv": ["paper"],
    "results/strict/scores.csv": ["strict"],
    "results/report.html": ["paper", "strict"],
    "results/nplm.md": ["nplm"],
    "results/atlas.md": ["atlas"],
}
#: The size of the download and of a vector, for the one gensim model that the catalogue has.
WORD2VEC = {"word2vec-google-news-300": (1_743_563_840, 300)}


@dataclass(frozen=True)
class Size:
    """In bytes, or None where it could not be found out."""

    download: int | None
    per_name: int | None
    why: str = ""


def check(config: Config, targets: list[str]) -> list[str]:
    for target in targets:
        if target not in TARGETS:
            raise ConfigError(f"{target!r} is not a target. {suggest(target, TARGETS)}")
    plan = Plan(config)
    studies = [plan.current(name) for name in dict.fromkeys(n for t in targets for n in TARGETS[t])]
    waiting = plan.pieces.unfinished(path for study in studies for path in study.files())
    sizes = {path: _size(plan, path) for path in dict.fromkeys(_records(plan, waiting))}

    lines = ["The config and its files are valid."]
    for name in dict.fromkeys(d["name"] for s in studies for d in s.index.get("datasets", [])):
        places = plan.data.places(name).dataset.places
        lines.append(f"  {name}: {len(places):,} places with {', '.join(places)}")
    left_out = (entry for study in studies for entry in study.index.get("left_out", []))
    lines += dict.fromkeys(
        f"  left out: {e['task']} on {e['dataset']}, as {e['reason']}" for e in left_out
    )
    counts = Counter(piece.rule for piece in waiting)
    jobs = ", ".join(f"{count} {rule}" for rule, count in sorted(counts.items()))
    lines.append(
        f"Would run: {jobs}, then the tables." if jobs else "Would run: no model and no probe."
    )
    return lines + _downloads(plan, sizes) + _disk(plan, waiting, sizes)


def _record(plan: Plan, piece: Piece) -> str | None:
    """The record of the model that a job reads, through any fine-tuning."""
    if trained := plan.pieces.owner(str(piece.inputs.get("trained"))):
        return _record(plan, trained)
    return piece.path() if piece.rule == "fetch" else piece.inputs.get("record")  # type: ignore[return-value]


def _records(plan: Plan, waiting: list[Piece]) -> list[str]:
    return sorted(filter(None, (_record(plan, piece) for piece in waiting)))


def _source(plan: Plan, record: str) -> dict[str, Any]:
    piece = plan.pieces.owner(record)
    assert piece is not None
    return dict(piece.params["arguments"])


def _size(plan: Plan, record: str) -> Size:
    model = _source(plan, record)
    source = model["source"]
    if model["local"] and not Path(source).exists():
        return Size(0, 0)  # The plan has refused any but an optional one.
    if model["kind"] == "transformer":
        return _transformer_size(model, plan.config.layers)
    if model["local"]:
        vectors = build({"class": SOURCES[model["kind"]], "path": source}).vectors(["Rome"])
        return Size(0, 4 * vectors.shape[1])
    from gensim.downloader import BASE_DIR

    download, width = WORD2VEC.get(source, (None, 300))
    return Size(0 if Path(BASE_DIR, source).exists() else download, 4 * width)


def _transformer_size(model: dict[str, Any], layers: list[int]) -> Size:
    source, revision, download = model["source"], model["revision"], 0
    folder = Path(source)
    if not model["local"]:
        import huggingface_hub as hub

        try:
            folder = Path(hub.hf_hub_download(source, "config.json", revision=revision)).parent
            if not any(any(folder.glob(pattern)) for pattern in WEIGHTS):
                files = (
                    hub.model_info(source, revision=revision, files_metadata=True).siblings or []
                )
                totals = (
                    sum(f.size or 0 for f in files if fnmatch(f.rfilename, p)) for p in WEIGHTS
                )
                download = next(filter(None, totals), 0)
                if not download:
                    return Size(None, None, "the hub gives no size")
        except (hub.errors.RepositoryNotFoundError, hub.errors.RevisionNotFoundError) as error:
            raise ModelError(
                f"{source!r} is no folder here and no model on the hub: {reason(error)}"
            ) from None
        except Exception as error:  # No network, in one of the HTTP client's many words.
            return Size(None, None, reason(error)[:120])
    config, states = read_json(folder / "config.json"), count_states(folder)
    if states:
        resolve_layers(layers, states, source)
    width = next(
        (config[k] for k in ("hidden_size", "n_embd", "d_model", "dim") if k in config), None
    )
    return Size(download, 4 * states * width if states and width else None)


def _downloads(plan: Plan, sizes: dict[str, Size]) -> list[str]:
    lines = [
        f"  {_source(plan, record)['source']}: "
        + (_shown(size.download) if size.download else f"size unknown ({size.why or 'not listed'})")
        for record, size in sizes.items()
        if size.download != 0
    ]
    return ["Would download:", *lines] if lines else ["Would download: nothing."]


def _disk(plan: Plan, waiting: list[Piece], sizes: dict[str, Size]) -> list[str]:
    total, unknown = 0, set()
    for piece in waiting:
        record = _record(plan, piece)
        if piece.rule == "embed":
            per_name = sizes[record].per_name if record else 4 * 2048
            total += (per_name or 0) * len(piece.params["names"])
            if record and per_name is None:
                unknown.add(_source(plan, record)["source"])
        total += piece.needs.disk
    free = shutil.disk_usage(".").free
    line = f"Disk: about {_shown(total)} more under results/, with {_shown(free)} free."
    notes = [f"  not counted: the vectors of {', '.join(sorted(unknown))}"] if unknown else []
    if any(piece.rule == "atlas_finetune" for piece in waiting):
        notes.append("  not counted: a copy of the fine-tuned model for each checkpoint and corpus")
    return [line, *notes, *["  warning: that does not fit"] * (total > free)]


def _shown(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.0f} MB"
