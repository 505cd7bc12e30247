"""Models whose stored vectors may be wrong, although nothing in their settings says so.

Format version 1 misread some kinds of files. Its pieces keep their numbers when they are carried
over, so such a model gets new paths, and all that stands on it is made again.
"""

import warnings
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from placeprobe.checksums import digest
from placeprobe.errors import ModelError, WeightsIgnored
from placeprobe.files import STATE, read_json, write_json
from placeprobe.models import folders
from placeprobe.models.fetch import cached_folder, is_recurrent, may_be_recurrent
from placeprobe.pieces.inputs import Fetch
from placeprobe.pieces.recipe import PIECES


def replace_if_misread(piece: Fetch) -> Fetch:
    """The same recipe or, if what is stored under it cannot be trusted, one with new paths."""
    remade = replace(piece, has_new_paths=True)
    if remade.is_whole():
        return remade
    record = piece.record() if piece.is_whole() else _version1_record(piece)
    if record is None:
        return piece
    if "arguments" in record and was_misread(piece, record):  # Only version 1 wrote that key.
        return remade
    # Earlier releases took the hub's latest base for each job, and recorded none.
    return remade if piece.has_hub_base() and not piece.base_revision(record) else piece


def version1_settings(piece: Fetch) -> dict[str, Any] | None:
    """What that version digested of a model, unless its entry has a key that came later."""
    origin = asdict(piece.origin)
    later = [origin.pop(key) for key in ("chat_template", "base_revision")]
    del origin["declines_code"]
    if piece.origin.kind != "transformer":
        origin["trust_remote_code"] = False  # It opened any pickle.
    return None if any(later) else {"arguments": origin, "content": piece.content}


def version1_mark(piece: Fetch) -> str:
    """The digest that ended the name of its record then."""
    return digest(["fetch", version1_settings(piece), None, []])[:8]


def was_misread(piece: Fetch, record: dict[str, Any]) -> bool:
    """Whether version 1 got this model's vectors wrong, as far as its files are at hand."""
    origin = piece.origin
    if origin.kind != "transformer":
        return Path(origin.source).suffix in (".bz2", ".xz")
    folder = Path(origin.source if origin.local else record["path"])
    if not origin.local and not folder.is_dir():  # The cache may have moved.
        folder = cached_folder(origin.source, record["revision"]) or folder
    if not folder.is_dir():
        return False
    verdict = STATE / "misread" / f"{piece.digest}.json"  # It takes seconds to find.
    with suppress(OSError, ValueError):
        return bool(read_json(verdict))
    try:
        found = _is_misread_kind(piece, folder) or _has_ignored_weights(folder)
    except ModelError:  # Its jobs say what is wrong with it.
        return False
    with suppress(OSError):
        write_json(verdict, found)
    return found


def _is_misread_kind(piece: Fetch, folder: Path) -> bool:
    has_extras = (folder / folders.ADAPTER).is_file() or bool(folders.own_classes(folder))
    has_dropout = folders.settings(folder, "tokenizer.json").get("model", {}).get("dropout")
    # A model that is called Mamba or the like has had new paths since version 2.
    is_disguised = is_recurrent(folder) and not may_be_recurrent(piece.origin)
    is_quantised = "quantization_config" in folders.settings(folder)
    return (
        (has_extras and not piece.origin.local) or bool(has_dropout) or is_disguised or is_quantised
    )


def _has_ignored_weights(folder: Path) -> bool:
    """The loader tells, without reading the weights. No code of the model's own is run for it."""
    from placeprobe.models.loading import Checkpoint

    if folders.own_classes(folder) or (folder / folders.ADAPTER).is_file():
        return False
    try:
        with warnings.catch_warnings(action="ignore"):
            Checkpoint(str(folder)).body(device_map="meta", use_kernels=False)
    except WeightsIgnored:
        return True
    return False


def _version1_record(piece: Fetch) -> dict[str, Any] | None:
    """Of a piece that has not been carried over yet."""
    for path in Path(PIECES, piece.folder).glob(f"*.{version1_mark(piece)}.json"):
        with suppress(OSError, ValueError):
            return dict(read_json(path))
    return None
