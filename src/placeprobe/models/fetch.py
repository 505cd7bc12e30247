"""Getting a model's files onto this machine, and checking them before any heavy work."""

import re
import shutil
import socket
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from filelock import FileLock

from placeprobe.errors import ConfigError, ModelError, reason
from placeprobe.models import folders
from placeprobe.models.folders import ADAPTER, ADAPTER_WEIGHTS, CHAT_TEMPLATE, SMALL_FILES, WEIGHTS


@dataclass(frozen=True)
class Origin:
    """Where a model's files come from."""

    kind: str
    source: str  # a path, a hub id or a name in gensim's downloader
    local: bool
    revision: str | None = None
    trust_remote_code: bool = False
    chat_template: Literal[True] | None = None  # Only then does that file count.
    base_revision: str | None = None  # of an adapter's base on the hub
    declines_code: bool = field(default=False, compare=False)  # in so many words


@dataclass(frozen=True)
class Files:
    """A model on this machine."""

    path: str
    megabytes: int  # in memory
    revision: str | None = None  # the one that was found
    layers: int | None = None
    narrows: bool = False  # in its last layer
    base_revision: str | None = None  # the one that was found, of an adapter's base on the hub


def fetch(origin: Origin, offline: bool = False) -> Files:
    """With `offline`, a local adapter's base is neither fetched from the hub nor checked."""
    source, local = origin.source, origin.local
    if local and not Path(source).exists():
        raise ModelError(f"{source}: no such file or folder. Relative paths start at {Path.cwd()}.")
    if origin.kind != "transformer":
        path = source if local else _from_gensim(source)
        size = sum(file.stat().st_size for file in folders.model_files(Path(path)))
        return Files(path, 2 * size // 10**6)
    folder = Path(source) if local else _from_hub(origin)
    if not (base := base_of(folder, origin, offline)):
        return Files(str(folder), 0)
    folders.require_whole(base)
    classes = folders.own_classes(base) or folders.own_classes(folder)
    if classes and not (origin.trust_remote_code or origin.declines_code):
        raise ConfigError(  # A ModelError would let an optional model be skipped.
            f"{source} brings its own code (`auto_map` names {classes[0]}). In its entry, set "
            "`trust_remote_code: true` to run that, or `false` for transformers' class of its type."
        )
    if origin.chat_template and not any(map(folders.has_chat_template, (folder, base))):
        raise ModelError(f"{source} has no chat template. Drop its `chat_template`.")
    if origin.base_revision and not folders.hub_base(folder):
        raise ConfigError(f"{source} is no adapter with a base on the hub. Drop `base_revision`.")
    return Files(
        path=str(folder),
        megabytes=folders.float32_megabytes(base),
        revision=None if local else folder.name,
        layers=folders.count_states(base),
        narrows=folders.narrows(base),
        base_revision=base.name if folders.hub_base(folder) else None,
    )


def base_of(folder: Path, origin: Origin, offline: bool = False) -> Path | None:
    """The folder with the weights: an adapter's base, or else the same one."""
    if (folder / ADAPTER).is_file() and not any((folder / f).is_file() for f in ADAPTER_WEIGHTS):
        raise ModelError(f"{folder} has {ADAPTER} and no {ADAPTER_WEIGHTS[0]}. Save it again.")
    name = folders.base_name(folder)
    if not name or Path(name).is_dir():
        return Path(name or folder)
    try:
        if folders.is_lost(name):
            raise ModelError(f"{name} is no folder here.")
        revision = origin.base_revision or folders.settings(folder, ADAPTER).get("revision")
        return None if offline else _from_hub(replace(origin, source=name, revision=revision))
    except ModelError as error:
        cure = f"`base_model_name_or_path` in its {ADAPTER} says where that is."
        if folders.weight_files(folder):
            cure += (
                " If the weights beside the adapter are its base, set that key to null. If they "
                f"have the adapter merged in already, move {ADAPTER} out of the folder."
            )
        raise ModelError(
            f"{folder} is an adapter, and its base is not at hand: {error} {cure}"
        ) from None


def may_be_recurrent(origin: Origin) -> bool:
    """Whether it is called a Mamba or the like, as far as can be told without the network."""
    return is_recurrent(Path(origin.source), origin.source)


def is_recurrent(folder: Path, name: str = "") -> bool:
    """By the type in its config or, if there is none, by its name."""
    model_type = str(folders.settings(folder).get("model_type", name))
    return any(word in model_type.lower() for word in ("mamba", "rwkv", "xlstm"))


def is_commit(revision: str | None) -> bool:
    """Unlike a branch or a tag, a commit always stands for the same files."""
    return bool(re.fullmatch("[0-9a-f]{40}", revision or ""))


def cached_folder(source: str, revision: str | None) -> Path | None:
    """Where the hub's cache has a model's or an adapter's config. No request is made."""
    from huggingface_hub import try_to_load_from_cache

    for name in ("config.json", ADAPTER):
        with suppress(ValueError):  # It is no hub id.
            if isinstance(found := try_to_load_from_cache(source, name, None, revision), str):
                return Path(found).parent
    return None


def only_cached_revision(source: str, revision: str | None) -> str | None:
    """The commit of a model on the hub, if this machine can have used no other."""
    folder = cached_folder(source, revision)
    is_certain = folder and (is_commit(revision) or len(list(folder.parent.iterdir())) == 1)
    return folder.name if folder and is_certain else None


def why_not_on_hub(error: Exception) -> str:
    """The cause and its cure. The hub's own message is long, and a job's log has all of it."""
    from huggingface_hub import errors

    if isinstance(error.__cause__, errors.HfHubHTTPError):  # The cache was tried after that.
        error = error.__cause__
    if isinstance(error, errors.GatedRepoError):
        return "The model is gated. Accept its terms on the hub, and run `hf auth login`."
    if isinstance(error, errors.RevisionNotFoundError):
        return "The model has no such revision. Correct its `revision`."
    if isinstance(error, errors.RepositoryNotFoundError):
        return (
            "The hub has no such model. Correct the name or, if it is private, run `hf auth login`."
        )
    if isinstance(error, errors.HfHubHTTPError):
        status = error.response.status_code
        return (
            f"The hub answered with status {status}. Check the name and your access to the model."
        )
    if isinstance(error, errors.LocalEntryNotFoundError):
        return "The hub cannot be reached, and the model is not in the cache. Check the network."
    return f"The download failed: {reason(error)}. Check the network and the disk."


def _from_hub(origin: Origin) -> Path:
    from huggingface_hub import snapshot_download

    source, revision, wanted = origin.source, origin.revision, [*SMALL_FILES, *ADAPTER_WEIGHTS]
    if origin.trust_remote_code:
        wanted.append("*.py")
    if origin.chat_template:
        wanted.append(CHAT_TEMPLATE)
    for weights in WEIGHTS:
        try:
            folder = snapshot_download(
                source, revision=revision, allow_patterns=[*wanted, weights], ignore_patterns="*/*"
            )
        except Exception as error:  # The hub's, the HTTP client's or the disk's.
            raise ModelError(
                f"{source!r} is not a folder here, and could not be fetched from the Hugging Face "
                f"hub{f' at revision {revision}' if revision else ''}. {why_not_on_hub(error)}"
            ) from error
        if any(Path(folder).glob(weights)):
            break
    return Path(folder)


def _from_gensim(name: str) -> str:
    from gensim import downloader

    timeout = socket.getdefaulttimeout()
    socket.setdefaulttimeout(60)  # gensim sets none, and would wait for ever behind a firewall.
    try:
        is_there = Path(downloader.BASE_DIR, name).exists()  # The cache may then be read-only.
        with nullcontext() if is_there else FileLock(Path(downloader.BASE_DIR, f"{name}.lock")):
            # What an interrupted download left would block every later one.
            shutil.rmtree(Path(downloader.BASE_DIR, f"{name}_tmp"), ignore_errors=True)
            return str(downloader.load(name, return_path=True))
    except Exception as error:  # A wrong checksum is a bare Exception.
        raise ModelError(
            f"gensim could not download {name!r}: {reason(error)}. Check the name and the network, "
            "or give a copy of the file as the model's `source`."
        ) from error
    finally:
        socket.setdefaulttimeout(timeout)
