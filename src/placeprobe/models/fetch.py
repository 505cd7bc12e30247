"""Getting a model's files onto this machine, and checking them before any heavy work."""

import shutil
import socket
import warnings
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from filelock import FileLock

from placeprobe.errors import Caution, ConfigError, ModelError, reason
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
    declines_code: bool = field(default=False, compare=False)  # in so many words


@dataclass(frozen=True)
class Files:
    """A model on this machine."""

    path: str
    megabytes: int  # in memory
    revision: str | None = None  # the one that was found
    layers: int | None = None
    narrows: bool = False  # in its last layer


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
        raise ConfigError(  # An optional model needs the answer too.
            f"{source} brings its own code (`auto_map` names {classes[0]}). In its entry, set "
            "`trust_remote_code: true` to run that, or `false` for transformers' class of its type."
        )
    if origin.chat_template and not any(map(folders.has_chat_template, (folder, base))):
        raise ModelError(f"{source} has no chat template. Drop its `chat_template`.")
    revision, size = None if local else folder.name, folders.float32_megabytes(base)
    return Files(str(folder), size, revision, folders.count_states(base), folders.narrows(base))


def base_of(folder: Path, origin: Origin, offline: bool = False) -> Path | None:
    """The folder with the weights: an adapter's base, or else the same one."""
    if (folder / ADAPTER).is_file() and not any((folder / f).is_file() for f in ADAPTER_WEIGHTS):
        raise ModelError(f"{folder} has {ADAPTER} and no {ADAPTER_WEIGHTS[0]}. Save it again.")
    name = folders.base_name(folder)
    named = folders.settings(folder, ADAPTER).get("base_model_name_or_path")
    if not name and named and folders.is_lost(named):
        message = (
            f"{folder}: its adapter's base, {named}, is gone, so the weights beside it serve. If "
            f"those have the adapter merged in already, delete {ADAPTER}."
        )
        warnings.warn(message, Caution, stacklevel=1)
    if not name or Path(name).is_dir():
        return Path(name or folder)
    try:
        if folders.is_lost(name):
            raise ModelError(f"{name} is no folder here.")
        revision = folders.settings(folder, ADAPTER).get("revision")
        return None if offline else _from_hub(replace(origin, source=name, revision=revision))
    except ModelError as error:
        raise ModelError(
            f"{folder} is an adapter, and its base is not at hand: {error} "
            f"`base_model_name_or_path` in its {ADAPTER} says where that is."
        ) from None


def may_be_recurrent(origin: Origin) -> bool:
    """Whether it is called a Mamba or the like, as far as can be told without the network."""
    name = str(folders.settings(Path(origin.source)).get("model_type", origin.source))
    return any(word in name.lower() for word in ("mamba", "rwkv", "xlstm"))


def cached_folder(source: str, revision: str | None) -> Path | None:
    """Where the hub's cache has a model's config, if it does. No request is made."""
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError):  # It is no hub id.
        if isinstance(found := try_to_load_from_cache(source, "config.json", None, revision), str):
            return Path(found).parent
    return None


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
                f"hub{f' at revision {revision}' if revision else ''}: {reason(error)}. Check the "
                "name and the network (a gated model needs `hf auth login`), then run again."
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
