"""Recipes for what comes from outside the workflow: tables of places, and models."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

import pandas as pd

from placeprobe.checksums import checksum, digest, file_state
from placeprobe.cost import Cost
from placeprobe.errors import ConfigError, ModelError
from placeprobe.models import folders
from placeprobe.models.fetch import Origin, cached_folder, is_commit, only_cached_revision
from placeprobe.models.sizes import Sizes
from placeprobe.pieces.recipe import Needs, Recipe, require_unchanged
from placeprobe.places.columns import Column
from placeprobe.places.dataset import Dataset, DatasetEntry
from placeprobe.text import slug
from placeprobe.vectors.average import resolve_layers
from placeprobe.vectors.fetching import fetch_model
from placeprobe.vectors.sentence_folders import embedder_digest, embedder_files
from placeprobe.vectors.source import Source

S = TypeVar("S", bound=Source)
#: A key in a model's record. A record without it is from a release that misfed some models.
FED_AS_TRAINED = "fed_as_trained"


class Texts(StrEnum):
    """The kinds of text that a model reads. Earlier releases gave some models the wrong tokens."""

    CONTEXTS = "contexts"  # plain contexts that have words before the name
    NAME_FIRST = "name-first"  # plain contexts that begin with the name
    CHAT_CONTEXTS = "chat-contexts"
    STATEMENTS = "statements"  # plain statements, in asking and steering
    REPLIES = "replies"  # statements that are scored as the reply in a chat


@dataclass(frozen=True)
class Places(Recipe):
    """A dataset as it was read and checked.

    The digest comes from the table's content, so the code that read the table need not be digested.
    """

    rule, folder, suffixes = "places", "places", (".parquet", ".json")

    fingerprint: str
    entry: DatasetEntry = field(compare=False)
    count: int = field(compare=False)
    columns: list[Column] = field(compare=False)  # the further columns that it keeps

    @property
    def name(self) -> str:
        return slug(Path(str(self.entry.source)).stem)

    @property
    def needs(self) -> Needs:
        """Estimate the job's needs. The floor of 700 MB is for the built-in list of cities."""
        source = Path(str(self.entry.source)).expanduser()
        size = source.stat().st_size if source.is_file() else 0
        return Needs(Cost(max(700e6, 20 * size, 3000 * self.count), size / 3e6))

    def dataset(self) -> Dataset:
        return Dataset.load(self.path(".parquet"), self.path())

    def table(self) -> pd.DataFrame:
        return pd.read_parquet(self.path(".parquet"))


class Weights(Recipe):
    """A piece that says where a model's files are, whether fetched or trained here."""

    @abstractmethod
    def location(self, step: int | None) -> str:
        """Return the path of the model or, for a training run, of its checkpoint at `step`."""

    @contextmanager
    def reading(self, source: S, step: int | None = None) -> Iterator[tuple[S, str]]:
        """Yield the source that can read the model, and the model's path.

        Read the model's files only inside the `with` block.
        """
        yield source, self.location(step)

    def known(self) -> dict[str, Any]:
        """Return the piece's record, or an empty dict if the piece is missing or damaged."""
        return self.record() if self.is_whole() else {}

    def was_misfed(self, texts: Texts) -> bool:
        """Tell whether pieces that an earlier release made from such texts may be wrong."""
        return any(base.was_misfed(texts) for base in self.reads if isinstance(base, Weights))

    def sizes(self) -> Sizes:
        """Return a transformer's dimensions, or a guess while they are not known."""
        return Sizes()


@dataclass(frozen=True)
class Fetch(Weights):
    """A model whose files have been downloaded, if need be, and checked.

    A local model is digested by the content of its files, so it keeps its pieces if it is moved.
    """

    rule, folder = "fetch", "models"

    remote: Origin | None  # the origin, unless it is a local model whose files are there
    content: str | None  # the digest of a local model's files, if they are there
    origin: Origin = field(compare=False)
    layers: list[int] = field(compare=False)  # the layers that the model must have
    fixed_by: str | None = field(default=None, compare=False)  # the study, if any, that fixes them
    local_base_revision: str | None = None  # a local adapter's `base_revision` in the config
    has_new_paths: Literal[True] | None = None  # set to abandon stored pieces that may be wrong
    misfed: frozenset[Texts] = field(default=frozenset(), compare=False)

    @classmethod
    def of(cls, origin: Origin, layers: list[int]) -> Self:
        """Return the recipe for a model, with the digest of its files if it is a local one."""
        if files := _local_files(origin):
            is_embedder = origin.kind == "sentence"
            content = embedder_digest(Path(origin.source)) if is_embedder else _content(*files)
            return cls(None, content, origin, layers, local_base_revision=origin.base_revision)
        return cls(origin, None, origin, layers)

    @property
    def name(self) -> str:
        return slug(Path(self.origin.source).name)

    @property
    def is_repeatable(self) -> bool:
        """Tell whether the model is local or pinned to a commit, and so is any base that it has."""
        origin = self.origin
        if self.has_hub_base() and not is_commit(origin.base_revision):
            return False
        return origin.local or is_commit(origin.revision)

    def was_misfed(self, texts: Texts) -> bool:
        return texts in self.misfed

    def folder_of(self, record: dict[str, Any]) -> Path | None:
        """Return the folder of the transformer that a record describes, if it is still here."""
        origin = self.origin
        folder = Path(origin.source if origin.local else record["path"])
        if not origin.local and not folder.is_dir():  # The hub's cache may have moved.
            folder = cached_folder(origin.source, record["revision"]) or folder
        return folder if folder.is_dir() else None

    def has_hub_base(self) -> bool:
        """Tell whether the files on disk show this to be an adapter for a model on the hub."""
        with suppress(ModelError):  # The `fetch` job will report what is wrong.
            return bool((folder := self._folder()) and folders.hub_base(folder))
        return False

    def is_dequantised(self) -> bool:
        """Tell whether the files on disk show that the model, or its base, is dequantised."""
        with suppress(ModelError):  # The `fetch` job will report what is wrong.
            if (folder := self._folder()) and (base := folders.base_name(folder)):
                revision = self.known().get("base_revision")
                folder = Path(base) if Path(base).is_dir() else cached_folder(base, revision)
            return bool(folder and folders.is_dequantised(folder))
        return False

    def base_revision(self, record: dict[str, Any]) -> str | None:
        """Return the commit of an adapter's base model on the hub, or None.

        An earlier release did not record it. But if the hub's cache holds only one revision of the
        base, that must be the one that was used.
        """
        if "base_revision" in record:
            return record["base_revision"]
        folder = self._folder()
        if not folder or not (base := folders.hub_base(folder)):
            return None
        return only_cached_revision(base, folders.settings(folder, folders.ADAPTER).get("revision"))

    def found_revisions(self) -> dict[str, str]:
        """Return the commits that were fetched, as keys for the model's `model_catalog` entry."""
        if not (record := self.known()):
            return {}
        found = {"revision": record["revision"], "base_revision": self.base_revision(record)}
        return {key: commit for key, commit in found.items() if commit}

    def check_offline(self) -> None:
        """Check the model's files and layers, as far as that is possible without the network."""
        origin = self.origin
        record = asdict(fetch_model(origin, offline=True)) if origin.local else self.known()
        self.require_layers(record.get("layers"), record.get("narrows", False))

    def sizes(self) -> Sizes:
        origin, record = self.origin, self.known()
        base_revision = record.get("base_revision") or origin.base_revision
        if origin.local:
            return sizes_of(str(Path(origin.source).absolute()), None, base_revision)
        return sizes_of(record.get("path", origin.source), origin.revision, base_revision)

    def known_layers(self) -> int | None:
        """Return the number of hidden states, or None if finding it would need the network."""
        if self.origin.local:
            return folders.count_states(Path(self.origin.source))
        return self.known().get("layers")

    def availability(self) -> "Availability":
        """Return the recipe that finds out whether this model can be fetched."""
        return Availability(self.remote, self.content, self.origin, self.layers)

    def location(self, step: int | None) -> str:
        """Return the model's path. If it has left the cache, fetch the same revision again."""
        if self.origin.local:
            return self.origin.source
        record = self.record()
        path = Path(record["path"])
        # An earlier release did not download the chat template, which says how a text begins.
        lacks_template = self.was_misfed(Texts.CONTEXTS) and not folders.chat_template(path)
        if path.exists() and not lacks_template:
            return str(path)
        commits = {"revision": record["revision"], "base_revision": self.base_revision(record)}
        return fetch_model(replace(self.origin, **commits)).path

    @contextmanager
    def reading(self, source: S, step: int | None = None) -> Iterator[tuple[S, str]]:
        if base := self.base_revision(self.record()):
            source = source.model_copy(update={"base_revision": base})
        with self.unchanged():
            yield source, self.location(step)

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """Check that a local model is the planned one, both before and after the `with` block.

        Weights are mapped into memory and read only as they are needed, and in the meantime the
        user's training loop may overwrite them.
        """
        before = self._file_states()
        require_unchanged(self.origin.source, self.content, Fetch.of(self.origin, []).content)
        try:
            yield
        finally:  # If the files changed, report that as the cause of any other error.
            require_unchanged(self.origin.source, before, self._file_states())

    def _file_states(self) -> list[list[int]] | None:
        with suppress(OSError, ModelError):  # The model is being replaced right now.
            own, of_base = _local_files(self.origin) or ([], [])
            return [file_state(file) for file in [*own, *of_base]]
        return None

    def _folder(self) -> Path | None:
        """Return the folder of a transformer's files, if they are on this machine."""
        origin = self.origin
        if origin.kind != "transformer":
            return None
        if origin.local:
            return Path(origin.source)
        return cached_folder(origin.source, self.known().get("revision") or origin.revision)

    def require_layers(self, count: int | None, narrows: bool) -> None:
        """Refuse a model of `count` hidden states if it lacks any of `layers`.

        `narrows` says whether its last hidden state has another width than the others.
        """
        try:
            if count:
                resolve_layers(self.layers, count, self.origin.source, narrows)
        except ConfigError:
            if not self.fixed_by:
                raise
            raise ConfigError(
                f"{self.fixed_by} reads the mean of the layers {self.layers}, which "
                f"{self.origin.source} lacks or has in two widths. Remove the model from that "
                "study. To score it with other `layers`, build results/report.html instead."
            ) from None


@dataclass(frozen=True)
class Availability(Fetch):
    """A piece that records whether an optional model can be fetched."""

    rule, folder = "try_fetch", "availability"

    def has_failed(self) -> bool:
        """Tell whether the last attempt failed, so that the model should be tried again.

        A local model that is still missing is not tried, because planning notices when it appears.
        """
        is_absent = self.origin.local and not self.content
        return not is_absent and bool(self.error())

    def error(self) -> str | None:
        """Return why the model could not be fetched, or None if it could or has not been tried."""
        return self.known().get("error")


def _local_files(origin: Origin) -> tuple[list[Path], list[Path]] | None:
    """List a local model's files, or return None if it is not local or not there.

    The second list is empty unless the model is an adapter. It holds the files of the base model.
    The digest keys files by name, so an adapter's file could otherwise hide one of these.
    """
    path = Path(origin.source)
    if origin.local and origin.kind == "sentence":
        return (files, []) if (files := embedder_files(path)) else None
    if not (origin.local and path.exists() and (files := folders.model_files(path))):
        return None
    if origin.chat_template:
        files += path.glob(folders.CHAT_TEMPLATE)
    return files, folders.shadowed_base_files(path, bool(origin.chat_template))


def _content(files: list[Path], of_base: list[Path]) -> str:
    """Digest the names and the content of the files that `_local_files` lists."""
    by_name = {file.name: checksum(file) for file in files}
    for file in of_base:
        if (content := checksum(file)) != by_name.get(file.name):
            by_name[f"base/{file.name}"] = content
    return digest(by_name)


@cache
def sizes_of(source: str, revision: str | None = None, base_revision: str | None = None) -> Sizes:
    """Read the dimensions of a model in a folder or the hub's cache. An adapter has its base's."""
    folder = Path(source) if Path(source).is_dir() else cached_folder(source, revision)
    with suppress(ModelError):  # The `fetch` job will report what is wrong.
        if folder:
            base = folders.base_name(folder)
            sizes = sizes_of(base, base_revision) if base else Sizes.of(folder)
            return replace(sizes, is_adapted=(folder / folders.ADAPTER).is_file())
    return Sizes()
