"""Download a model's files if necessary, and check them before any heavy work starts."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from placeprobe.errors import ConfigError, ModelError, VisibleWarning, reason, warn
from placeprobe.models import folders
from placeprobe.models.folders import ADAPTER, ADAPTER_WEIGHTS, CHAT_TEMPLATE, SMALL_FILES, WEIGHTS
from placeprobe.models.gensim_data import fetch_from_gensim
from placeprobe.models.sizes import Sizes

#: If a hub model has one of these files, a cached copy that lacks it would be misread.
ESSENTIAL_FILES = [
    "config.json",
    ADAPTER,
    CHAT_TEMPLATE,  # It may be the only file that says how a text begins.
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
]


@dataclass(frozen=True)
class Origin:
    """Where a model's files come from."""

    kind: str
    source: str  # A path, a hub id or a name in gensim's downloader.
    local: bool
    revision: str | None = None
    trust_remote_code: bool = False
    chat_template: Literal[True] | None = None  # If set, the template's file is needed too.
    base_revision: str | None = None  # The revision of an adapter's base model on the hub.
    #: Whether the user wrote `trust_remote_code: false`, as opposed to leaving it out.
    declines_code: bool = field(default=False, compare=False)


@dataclass(frozen=True)
class Files:
    """Where a fetched model's files are, and what they say of the model."""

    path: str
    megabytes: int  # The size of the model in memory.
    revision: str | None = None  # The commit that was fetched from the hub.
    layers: int | None = None  # The number of hidden states, with the embedding layer.
    narrows: bool = False  # Whether the last hidden state is narrower than the others.
    base_revision: str | None = None  # The commit that was fetched of an adapter's base model.
    is_dequantised: bool = False  # Whether the weights are quantised, and that is undone to run it.


def fetch(origin: Origin, offline: bool = False) -> Files:
    """Download the model unless it is local or cached, check its files, and describe them.

    With `offline`, an adapter's base model on the hub is neither downloaded nor checked.
    """
    source, local = origin.source, origin.local
    if local and not Path(source).exists():
        raise ModelError(f"{source}: no such file or folder. Relative paths start at {Path.cwd()}.")
    if origin.kind != "transformer":
        path = source if local else fetch_from_gensim(source)
        size = sum(file.stat().st_size for file in folders.model_files(Path(path)))
        return Files(path, 2 * size // 10**6)
    patterns = file_patterns(origin.trust_remote_code)
    folder = Path(source) if local else _download_from_hub(source, origin.revision, patterns)
    if (folder / ADAPTER).is_file() and not any((folder / f).is_file() for f in ADAPTER_WEIGHTS):
        raise ModelError(f"{folder} has {ADAPTER} and no {ADAPTER_WEIGHTS[0]}. Save it again.")
    if offline and folders.hub_base(folder):
        return Files(str(folder), 0)
    base = fetch_base(folder, origin.base_revision, patterns)
    folders.check_checkpoint(base)
    classes = folders.own_classes(base) or folders.own_classes(folder)
    if classes and not (origin.trust_remote_code or origin.declines_code):
        raise ConfigError(  # A ModelError would let an optional model be skipped.
            f"{source} comes with custom code (`auto_map` names {classes[0]}). In its entry in "
            "`model_catalog`, set `trust_remote_code: true` to run that code, or "
            "`trust_remote_code: false` to use the class that is built into transformers."
        )
    if origin.chat_template and not any(map(folders.chat_template, (folder, base))):
        raise ModelError(f"{source} has no chat template. Remove `chat_template` from its entry.")
    base_revision = base.name if folders.hub_base(folder) else None
    if origin.base_revision and not base_revision:
        raise ConfigError(f"{source} has no base model on the hub. Remove its `base_revision`.")
    megabytes = int(Sizes.of(base).weights("float32")) // 10**6
    layers, narrows = folders.count_states(base), folders.narrows(base)
    revision = None if local else folder.name
    is_dequantised = folders.is_dequantised(base)
    return Files(str(folder), megabytes, revision, layers, narrows, base_revision, is_dequantised)


def file_patterns(custom_code: bool) -> list[str]:
    """Return patterns for the files to download from the hub, apart from the model's weights.

    The chat template is needed even for plain texts, since it says how a text begins.
    """
    return [*SMALL_FILES, *ADAPTER_WEIGHTS, CHAT_TEMPLATE, *(["*.py"] if custom_code else [])]


def fetch_base(folder: Path, revision: str | None, patterns: list[str]) -> Path:
    """Return the folder of an adapter's base model, which is downloaded if necessary.

    For a model that is not an adapter, return `folder` itself.
    """
    name = folders.base_name(folder)
    if not name or Path(name).is_dir():
        return Path(name or folder)
    try:
        if folders.is_path(name):
            raise ModelError(f"The folder {name} does not exist.")
        revision = revision or folders.settings(folder, ADAPTER).get("revision")
        return _download_from_hub(name, revision, patterns)
    except ModelError as error:
        advice = f"The base model is named by `base_model_name_or_path` in {ADAPTER}."
        if folders.weight_files(folder):
            advice += (
                " If the weights beside the adapter are its base, set that key to null. If they "
                f"have the adapter merged in already, move {ADAPTER} out of the folder."
            )
        raise ModelError(
            f"{folder} is an adapter, and its base model is not available. {error} {advice}"
        ) from None


def cached_base(folder: Path, revision: str | None) -> Path | None:
    """Return the cached folder of an adapter's base model on the hub, if `revision` is a commit.

    This never uses the network, so a job on a compute node reads what the `fetch` job downloaded.
    """
    name = folders.hub_base(folder)
    base = cached_folder(name, revision) if name and is_commit(revision) else None
    return base if name and base and not _lacking(name, base) else None


def may_be_recurrent(origin: Origin) -> bool:
    """Return whether the model seems to be recurrent, like Mamba, without using the network."""
    return is_recurrent(Path(origin.source), origin.source)


def is_recurrent(folder: Path, name: str = "") -> bool:
    """Return whether the config's `model_type`, or failing that `name`, is a recurrent model's."""
    model_type = str(folders.settings(folder).get("model_type", name))
    return any(word in model_type.lower() for word in ("mamba", "rwkv", "xlstm"))


def is_commit(revision: str | None) -> bool:
    """Return whether the revision is a commit hash, which unlike a branch or tag cannot change."""
    return bool(re.fullmatch("[0-9a-f]{40}", revision or ""))


def cached_folder(source: str, revision: str | None) -> Path | None:
    """Return the folder in the hub's cache with the model's config, without using the network."""
    from huggingface_hub import try_to_load_from_cache

    for name in ("config.json", ADAPTER):
        with suppress(ValueError):  # The source is not a valid hub id.
            if isinstance(found := try_to_load_from_cache(source, name, None, revision), str):
                return Path(found).parent
    return None


def only_cached_revision(source: str, revision: str | None) -> str | None:
    """Return the model's cached commit, if `revision` pins it or the cache holds no other."""
    folder = cached_folder(source, revision)
    is_certain = folder and (is_commit(revision) or len(list(folder.parent.iterdir())) == 1)
    return folder.name if folder and is_certain else None


def why_not_on_hub(error: Exception) -> str:
    """Return a short cause and remedy for a failed download. A job's log has the full error."""
    from huggingface_hub import errors

    if isinstance(error.__cause__, errors.HfHubHTTPError):  # The later error is a cache miss.
        error = error.__cause__
    if isinstance(error, errors.GatedRepoError):
        return "The model is gated. Accept its terms on the hub, and run `hf auth login`."
    if isinstance(error, errors.RevisionNotFoundError):
        return "The model has no such revision. Correct its `revision`."
    if isinstance(error, errors.RepositoryNotFoundError):
        return "The hub has no such public model. Correct the name, or run `hf auth login`."
    if isinstance(error, errors.HfHubHTTPError):
        status = error.response.status_code
        if status == 429 or status >= 500:
            return f"The hub is busy or down (HTTP status {status}). Try again later."
        return f"The hub answered with HTTP status {status}. Check the name and your access."
    if isinstance(error, errors.LocalEntryNotFoundError):
        return "The hub cannot be reached, and the model is not in the cache. Check the network."
    return f"The download failed: {reason(error)}. Check the network and the disk."


def _download_from_hub(source: str, revision: str | None, wanted: list[str]) -> Path:
    """Download the `wanted` files and one format of the weights, and return their folder."""
    from huggingface_hub import snapshot_download

    for weights in WEIGHTS:
        files: dict[str, Any] = {"allow_patterns": [*wanted, weights], "ignore_patterns": "*/*"}
        try:
            folder = snapshot_download(source, revision=revision, **files)
        except Exception as error:  # The hub, the HTTP client and the disk raise different kinds.
            return _cached_instead(source, revision, wanted, error)
        if any(Path(folder).glob(weights)):
            break
    return Path(folder)


def _cached_instead(source: str, revision: str | None, wanted: list[str], error: Exception) -> Path:
    """Return the model's cached folder after a failed download, or raise if it cannot be loaded.

    transformers caches only the files that it reads, which are fewer than placeprobe asks for.
    """
    from huggingface_hub.errors import LocalEntryNotFoundError

    folder, why = cached_folder(source, revision), why_not_on_hub(error)
    if folder and not (lacking := _lacking(source, folder)):
        if skipped := _not_cached(source, folder, wanted):
            warn(
                f"{source} is read from the cache without {', '.join(skipped)}, which could not be "
                "downloaded. If the model needs them, run it once where the hub can be reached.",
                VisibleWarning,
            )
        return folder
    if folder and isinstance(error, LocalEntryNotFoundError):
        why = f"Its cached copy lacks {lacking[0]}. Run it once where the hub can be reached."
    raise ModelError(
        f"{source!r} is not a folder here, and could not be fetched from the Hugging Face "
        f"hub{f' at revision {revision}' if revision else ''}. {why}"
    ) from error


def _lacking(source: str, folder: Path) -> list[str]:
    """Name what a folder in the hub's cache still needs before the model can be loaded from it."""
    lacking = [*_not_cached(source, folder, ESSENTIAL_FILES), *folders.missing_shards(folder)]
    is_adapter = (folder / ADAPTER).is_file()
    weights = ADAPTER_WEIGHTS if is_adapter else WEIGHTS
    has_weights = any(file.is_file() for pattern in weights for file in folder.glob(pattern))
    return lacking if has_weights else [*lacking, "the weights"]


def _not_cached(source: str, folder: Path, patterns: list[str]) -> list[str]:
    """Name the model's files that match `patterns` and are not in its cached `folder`.

    The cache holds the hub's list of the files, unless an old release of its library filled it.
    """
    from huggingface_hub import errors, get_cached_repo_tree
    from huggingface_hub.utils import filter_repo_objects

    try:
        listed = [file.path for file in get_cached_repo_tree(source, revision=folder.name)]
    except errors.CachedRepoTreeNotFoundError:
        return []
    names = filter_repo_objects(listed, allow_patterns=patterns, ignore_patterns="*/*")
    return sorted(name for name in names if not (folder / name).is_file())
