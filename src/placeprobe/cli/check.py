"""`placeprobe check`: what a run would compute, download and store. It runs no job."""

import shutil
from collections import Counter
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from placeprobe.cli.forecast import forecast
from placeprobe.config.models import SOURCES
from placeprobe.errors import ModelError
from placeprobe.models.fetch import Origin, why_not_on_hub
from placeprobe.models.folders import (
    WEIGHTS,
    base_name,
    count_states,
    model_files,
    narrows,
    width,
)
from placeprobe.pieces.answers import Answers
from placeprobe.pieces.inputs import Fetch, sizes_of
from placeprobe.pieces.recipe import Recipe
from placeprobe.pieces.vectors import Embedding
from placeprobe.studies.atlas.steps.recipes import Finetuned
from placeprobe.studies.steer.steps.recipes import States
from placeprobe.text import size_text
from placeprobe.vectors.source import Lookup
from placeprobe.vectors.static import Static
from placeprobe.vectors.transformer import Transformer
from placeprobe.workflow.launch import DryRun

#: In bytes, for the one gensim model that the catalogue has.
DOWNLOADS = {"word2vec-google-news-300": 1_743_563_840}
#: The bytes of one model's vectors from which a leaner store is suggested.
LARGE = 5e9


@dataclass(frozen=True)
class Size:
    """None where it could not be found out."""

    download: int | None  # in bytes
    width: int | None  # in numbers
    why: str = ""


def check(asked: DryRun) -> list[str]:
    stages = asked.plan.stages
    waiting = [recipe for _, recipe in asked.jobs if recipe]
    fetches = {piece.origin: piece for piece in map(_fetch, waiting) if piece}
    sizes = {piece.origin: _size(piece) for piece in fetches.values()}

    sizes_of.cache_clear()  # The models' configs are at hand now.
    grids = [study.grid(stages) for study in asked.plan.studies.values() if study.asked]
    used = [(grid, name) for grid in grids for name in grid.datasets]
    lines = ["The config and its files are valid."]
    for name, dataset in {name: grid.stages.dataset(name) for grid, name in used}.items():
        places, account = dataset.places, dataset.account
        lines.append(f"  {name}: {len(places):,} places with {', '.join(places)}")
        for field, header in account.headers.items():
            first = account.first_row[field] or "empty"
            lines.append(f"    {field} from the column {header!r}; first row: {first}")
    for entry in dict.fromkeys(entry for grid, name in used for entry in grid.left_out(name)):
        lines.append(f"  left out: {entry.task} on {entry.dataset}, as {entry.reason}")
    counts = Counter(rule for rule, recipe in asked.jobs if recipe)
    jobs = ", ".join(f"{count} {rule}" for rule, count in sorted(counts.items()))
    lines.append(
        f"Would run: {jobs}, then the tables." if jobs else "Would run: no model and no probe."
    )
    return lines + _downloads(sizes) + _disk(waiting, sizes) + forecast(waiting)


def _fetch(recipe: Recipe | None) -> Fetch | None:
    """Of the model that a job reads, through any fine-tuning."""
    match recipe:
        case Fetch():
            return recipe
        case Finetuned():
            return recipe.base
        case Answers() | States():
            return recipe.language_model.weights
        case Embedding():
            return _fetch(recipe.weights)
    return None


def _size(piece: Fetch) -> Size:
    origin = piece.origin
    source, reader = origin.source, SOURCES[origin.kind]()
    if isinstance(reader, Static):
        reader = Static(trust_remote_code=origin.trust_remote_code)
    if origin.local and not (Path(source).exists() and model_files(Path(source))):
        return Size(0, 0)  # Planning has refused any but an optional one.
    if not isinstance(reader, Lookup):
        return _transformer_size(origin, piece)
    if origin.local:
        return Size(0, reader.vectors(source, []).shape[1])
    from gensim.downloader import BASE_DIR

    download, end = DOWNLOADS.get(source), source.rpartition("-")[2]
    return Size(
        0 if Path(BASE_DIR, source).exists() else download, int(end) if end.isdigit() else 300
    )


def _transformer_size(origin: Origin, piece: Fetch) -> Size:
    source, revision, download = origin.source, origin.revision, 0
    folder = Path(source)
    if not origin.local:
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
                f"{source!r} is not a folder here, and was not found. {why_not_on_hub(error)}"
            ) from None
        except Exception as error:  # No network, in one of the HTTP client's many words.
            return Size(None, None, why_not_on_hub(error))
    if base := base_name(folder):
        return _transformer_size(Origin(origin.kind, base, Path(base).is_dir()), piece)
    if states := count_states(folder):
        piece.require_layers(states, narrows(folder))
    return Size(download, width(folder) if states else None)


def _downloads(sizes: dict[Origin, Size]) -> list[str]:
    lines = []
    for origin, size in sizes.items():
        if size.download is None:
            lines.append(f"  {origin.source}: size unknown ({size.why or 'not listed'})")
        elif size.download:
            lines.append(f"  {origin.source}: {size_text(size.download)}")
    return ["Would download:", *lines] if lines else ["Would download: nothing."]


def _disk(waiting: list[Recipe], sizes: dict[Origin, Size]) -> list[str]:
    total, unknown, whole = 0, set(), Counter[str]()
    for recipe in waiting:
        piece, size = _fetch(recipe), recipe.needs.disk
        if isinstance(recipe, Embedding) and piece:
            origin = piece.origin
            source, found = recipe.source, sizes[origin].width
            if found is None:
                unknown.add(origin.source)
                size = 0
            elif not isinstance(source, Transformer):
                size = 4 * found * len(recipe.names)
            elif (
                isinstance(recipe.weights, Fetch) and not recipe.kept and source.store == "float32"
            ):
                whole[origin.source] += size
        total += size
    free = shutil.disk_usage(".").free
    lines = [f"Disk: about {size_text(total)} more under results/, with {size_text(free)} free."]
    if unknown:
        lines.append(f"  not counted: the vectors of {', '.join(sorted(unknown))}")
    if any(isinstance(recipe, Finetuned) for recipe in waiting):
        lines.append("  not counted: a copy of the fine-tuned model for each checkpoint and corpus")
    if total > free:
        lines.append("  warning: that does not fit")
    for name, size in whole.items():
        if size > min(LARGE, free / 2):
            lines.append(
                f"  {name} takes {size_text(size)}. In its entry, `store: float16` halves that, "
                "and `keep_layers: used` stores only `layers`, with no layer sweep."
            )
    return lines
