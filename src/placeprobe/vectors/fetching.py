"""Fetch a model of any kind. A sentence embedder needs more files than `models.fetch` gets."""

import re
from contextlib import suppress
from pathlib import Path

from placeprobe.errors import ConfigError, ModelError
from placeprobe.models import folders
from placeprobe.models.fetch import Files, Origin, fetch, why_not_on_hub
from placeprobe.vectors import sentence_folders
from placeprobe.vectors.sentence_folders import (
    MODULE_FILES,
    MODULES,
    PROMPTS,
    ROUTER,
    class_name,
    is_static,
)

#: The ids under which the makers of model2vec and sentence-transformers publish static checkpoints.
STATIC_IDS = re.compile(r"minishlab/(potion-|m2v_).*|sentence-transformers/static-.*", re.I)
#: Patterns for the files of a module that a cached copy must have, if the hub has them.
ESSENTIAL = [MODULES, PROMPTS, ROUTER, "config.json", "sentence_*_config.json", "tokenizer*.json"]
ESSENTIAL += ["*.index.json", folders.ADAPTER, folders.CHAT_TEMPLATE]


class IsStatic(ConfigError):
    """A model that was planned as a transformer has turned out to be a static checkpoint."""


def is_known_static(source: str, local: bool, revision: str | None) -> bool:
    """Tell whether a folder or a hub id is a static checkpoint, without using the network."""
    if local:
        return is_static(Path(source))
    folder = _cached(source, revision)
    return bool(STATIC_IDS.fullmatch(source) or (folder and is_static(folder)))


def fetch_model(origin: Origin, offline: bool = False) -> Files:
    """Download a model unless it is local or cached, check its files, and describe them."""
    if origin.kind == "sentence":
        return _fetch_embedder(origin)
    try:
        files = fetch(origin, offline)
    except ModelError:
        refuse_static(origin)
        raise
    refuse_static(origin)
    return files


def refuse_static(origin: Origin) -> None:
    """Refuse a model that was planned as a transformer, if its files show that it is static."""
    is_transformer = origin.kind == "transformer"
    if is_transformer and is_known_static(origin.source, origin.local, origin.revision):
        raise IsStatic(
            f"{origin.source} is a static checkpoint, which has no layers to read. Give it an "
            "entry in `model_catalog` with `kind: sentence`."
        ) from None


def _cached(source: str, revision: str | None) -> Path | None:
    """Return the model's folder in the hub's cache. A static checkpoint may have no config."""
    from huggingface_hub import try_to_load_from_cache

    for name in (MODULES, "config.json", "tokenizer.json"):
        with suppress(ValueError):  # The source is not a valid hub id.
            if isinstance(found := try_to_load_from_cache(source, name, None, revision), str):
                return Path(found).parent
    return None


def _fetch_embedder(origin: Origin) -> Files:
    source = origin.source
    if origin.local and not Path(source).is_dir():
        raise ModelError(f"{source}: no such folder. Relative paths start at {Path.cwd()}.")
    folder = Path(source) if origin.local else _download_embedder(origin)
    sentence_folders.check_embedder(folder)
    paths, classes = (
        sentence_folders.module_folders(folder),
        sentence_folders.custom_modules(folder),
    )
    if not origin.declines_code:  # transformers may have a class of its own for the model's type.
        classes += [name for path in paths for name in folders.own_classes(path)]
    if classes and not origin.trust_remote_code:
        raise ConfigError(  # A ModelError would let an optional model be skipped.
            f"{source} comes with custom code ({classes[0]}). If you trust that code, set "
            "`trust_remote_code: true` in the model's entry in `model_catalog`."
        )
    size = sum(file.stat().st_size for path in paths for file in folders.weight_files(path))
    return Files(str(folder), size // 10**6, None if origin.local else folder.name)


def _download_embedder(origin: Origin) -> Path:
    """Download the files of each module, with one format of its weights, all from one commit."""
    wanted = [*MODULE_FILES, *(["*.py"] if origin.trust_remote_code else [])]
    folder, done = _download(origin, origin.revision, "", wanted, ESSENTIAL), set[Path]()
    # Normalize has no files to download, and the hub's client would warn that it found none.
    listed = sentence_folders.modules(folder)
    done |= {path for kind, path in listed if class_name(kind) == "Normalize"} - {folder}
    # A router's modules are known only once its own folder has been downloaded.
    while waiting := [path for path in sentence_folders.module_folders(folder) if path not in done]:
        for path in waiting:
            inner = "" if path == folder else f"{path.relative_to(folder).as_posix()}/"
            for weights in folders.WEIGHTS:
                _download(origin, folder.name, inner, [*wanted, weights], [*ESSENTIAL, weights])
                if folders.weight_files(path):
                    break
        done.update(waiting)
    return folder


def _download(
    origin: Origin, revision: str | None, inner: str, wanted: list[str], essential: list[str]
) -> Path:
    """Download the `wanted` files of the folder `inner`, and return the model's own folder.

    Without a network, it is enough if the `essential` files are cached. sentence-transformers
    caches only the files that it reads, which are fewer than the patterns of `wanted` match.
    """
    from huggingface_hub import errors, snapshot_download

    def snapshot(patterns: list[str], offline: bool) -> Path:
        folder = snapshot_download(
            origin.source,
            revision=revision,
            allow_patterns=[inner + pattern for pattern in patterns],
            ignore_patterns=f"{inner}*/*",
            local_files_only=offline,
        )
        return Path(folder)

    try:
        return snapshot(wanted, offline=False)
    except Exception as error:  # The hub, the HTTP client and the disk raise different kinds.
        if isinstance(error, errors.LocalEntryNotFoundError | errors.OfflineModeIsEnabled):
            with suppress(errors.LocalEntryNotFoundError):
                return snapshot(essential, offline=True)
        at_revision = f" at revision {origin.revision}" if origin.revision else ""
        raise ModelError(
            f"{origin.source!r} is not a folder here, and could not be fetched from the Hugging "
            f"Face hub{at_revision}. {why_not_on_hub(error)}"
        ) from error
