"""Recipes for what comes from outside: tables of places, and models."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

import pandas as pd

from placeprobe.checksums import checksum, digest, file_state
from placeprobe.cost import Cost
from placeprobe.errors import ConfigError, ModelError
from placeprobe.models.fetch import (
    Origin,
    cached_folder,
    fetch,
    is_commit,
    only_cached_revision,
)
from placeprobe.models.folders import (
    ADAPTER,
    CHAT_TEMPLATE,
    base_name,
    count_states,
    hub_base,
    model_files,
    settings,
    shadowed_base_files,
)
from placeprobe.models.sizes import Sizes
from placeprobe.pieces.recipe import Needs, Recipe, require_unchanged
from placeprobe.places.columns import Column
from placeprobe.places.dataset import Dataset, DatasetEntry
from placeprobe.text import slug
from placeprobe.vectors.average import resolve_layers
from placeprobe.vectors.source import Source

S = TypeVar("S", bound=Source)


@dataclass(frozen=True)
class Places(Recipe):
    """A dataset as it was read and checked. Its content stands for the code that read it."""

    rule, folder, suffixes = "places", "places", (".parquet", ".json")

    fingerprint: str
    entry: DatasetEntry = field(compare=False)
    count: int = field(compare=False)
    columns: list[Column] = field(compare=False)  # those beside the usual ones

    @property
    def name(self) -> str:
        return slug(Path(str(self.entry.source)).stem)

    @property
    def needs(self) -> Needs:
        """The built-in cities' longest list is read whole."""
        source = Path(str(self.entry.source)).expanduser()
        size = source.stat().st_size if source.is_file() else 0
        return Needs(Cost(max(700e6, 20 * size, 3000 * self.count), size / 3e6))

    def dataset(self) -> Dataset:
        return Dataset.load(self.path(".parquet"), self.path())

    def table(self) -> pd.DataFrame:
        return pd.read_parquet(self.path(".parquet"))


class Weights(Recipe):
    """A piece that says where a model is."""

    @abstractmethod
    def location(self, step: int | None) -> str:
        """Of the model itself, or of a training's checkpoint."""

    @contextmanager
    def reading(self, source: S, step: int | None = None) -> Iterator[tuple[S, str]]:
        """The source that reads the model, and its location. Read its files within the block."""
        yield source, self.location(step)

    def megabytes(self) -> int:
        """Its size in memory, or 0 while that is not known."""
        return int(self.record()["megabytes"]) if self.is_whole() else 0

    def sizes(self) -> Sizes:
        """If it is a transformer."""
        return Sizes()


@dataclass(frozen=True)
class Fetch(Weights):
    """A model's files, checked. A local model is known by its content, wherever it lies."""

    rule, folder = "fetch", "models"

    remote: Origin | None
    content: str | None
    origin: Origin = field(compare=False)
    layers: list[int] = field(compare=False)  # that it must have
    fixed_by: str | None = field(default=None, compare=False)  # the study that chose those
    local_base_revision: str | None = None  # a local adapter's `base_revision` in the config
    has_new_paths: Literal[True] | None = None  # to leave behind pieces that may be wrong

    @classmethod
    def of(cls, origin: Origin, layers: list[int]) -> Self:
        if files := _local_files(origin):
            return cls(
                None, _content(*files), origin, layers, local_base_revision=origin.base_revision
            )
        return cls(origin, None, origin, layers)

    @property
    def name(self) -> str:
        return slug(Path(self.origin.source).name)

    @property
    def is_repeatable(self) -> bool:
        origin = self.origin
        if self.has_hub_base() and not is_commit(origin.base_revision):
            return False
        return origin.local or is_commit(origin.revision)

    def has_hub_base(self) -> bool:
        """Whether it is an adapter for a model on the hub, as far as its files are at hand."""
        with suppress(ModelError):  # Its job says what is wrong.
            return bool((folder := self._folder()) and hub_base(folder))
        return False

    def base_revision(self, record: dict[str, Any]) -> str | None:
        """The commit of such a base. An earlier release's record has none, so the cache tells."""
        if "base_revision" in record:
            return record["base_revision"]
        folder = self._folder()
        if not folder or not (base := hub_base(folder)):
            return None
        return only_cached_revision(base, settings(folder, ADAPTER).get("revision"))

    def found_revisions(self) -> dict[str, str]:
        """The keys of its catalogue entry that give the same files again."""
        if not self.is_whole():
            return {}
        record = self.record()
        found = {"revision": record["revision"], "base_revision": self.base_revision(record)}
        return {key: commit for key, commit in found.items() if commit}

    def check_offline(self) -> None:
        if self.origin.local:
            files = fetch(self.origin, offline=True)
            self.require_layers(files.layers, files.narrows)
        elif self.is_whole():
            record = self.record()
            self.require_layers(record.get("layers"), record.get("narrows", False))

    def sizes(self) -> Sizes:
        if self.origin.local:
            return sizes_of(str(Path(self.origin.source).absolute()))
        if self.is_whole():
            return sizes_of(self.record()["path"])
        return sizes_of(self.origin.source, self.origin.revision)

    def known_layers(self) -> int | None:
        """The number of its hidden states, if that shows without the network."""
        if self.origin.local:
            return count_states(Path(self.origin.source))
        return self.record().get("layers") if self.is_whole() else None

    def availability(self) -> "Availability":
        return Availability(self.remote, self.content, self.origin, self.layers)

    def location(self, step: int | None) -> str:
        """A model that has left its cache is fetched again, at the same revision."""
        if self.origin.local:
            return self.origin.source
        record = self.record()
        if Path(record["path"]).exists():
            return str(record["path"])
        return fetch(replace(self.origin, revision=record["revision"])).path

    @contextmanager
    def reading(self, source: S, step: int | None = None) -> Iterator[tuple[S, str]]:
        if base := self.base_revision(self.record()):
            source = source.model_copy(update={"base_revision": base})
        with self.unchanged():
            yield source, self.location(step)

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """A local model must be the planned one from the start of the block to its end.

        Its weights are mapped and read as they are needed, while a training loop may rewrite them.
        """
        before = self._file_states()
        require_unchanged(self.origin.source, self.content, Fetch.of(self.origin, []).content)
        try:
            yield
        finally:  # A file that was half written explains any other error.
            require_unchanged(self.origin.source, before, self._file_states())

    def _file_states(self) -> list[list[int]] | None:
        with suppress(OSError, ModelError):  # It is being replaced.
            own, of_base = _local_files(self.origin) or ([], [])
            return [file_state(file) for file in [*own, *of_base]]
        return None

    def _folder(self) -> Path | None:
        origin = self.origin
        if origin.kind != "transformer":
            return None
        if origin.local:
            return Path(origin.source)
        revision = self.record().get("revision") if self.is_whole() else None
        return cached_folder(origin.source, revision or origin.revision)

    def require_layers(self, count: int | None, narrows: bool) -> None:
        try:
            if count:
                resolve_layers(self.layers, count, self.origin.source, narrows)
        except ConfigError:
            if not self.fixed_by:
                raise
            raise ConfigError(
                f"{self.fixed_by} reads the mean of the layers {self.layers}, which "
                f"{self.origin.source} lacks or has in two widths. Remove the model there. With "
                "other `layers`, results/report.html can score it."
            ) from None


@dataclass(frozen=True)
class Availability(Fetch):
    """Whether an optional model can be fetched."""

    rule, folder = "try_fetch", "availability"

    def has_failed(self) -> bool:
        """A local model that is still absent needs no attempt: planning sees when it appears."""
        is_absent = self.origin.local and not self.content
        return not is_absent and bool(self.error())

    def error(self) -> str | None:
        return self.record()["error"] if self.is_whole() else None


def _local_files(origin: Origin) -> tuple[list[Path], list[Path]] | None:
    """If a local model is there: its files, and those of its base that their names may hide."""
    path = Path(origin.source)
    if not (origin.local and path.exists() and (files := model_files(path))):
        return None
    if origin.chat_template:
        files += path.glob(CHAT_TEMPLATE)
    return files, shadowed_base_files(path, bool(origin.chat_template))


def _content(files: list[Path], of_base: list[Path]) -> str:
    by_name = {file.name: checksum(file) for file in files}
    for file in of_base:
        if (content := checksum(file)) != by_name.get(file.name):
            by_name[f"base/{file.name}"] = content
    return digest(by_name)


@cache
def sizes_of(source: str, revision: str | None = None) -> Sizes:
    """Of a folder, or of what the cache has of a model on the hub. An adapter has its base's."""
    folder = Path(source) if Path(source).is_dir() else cached_folder(source, revision)
    with suppress(ModelError):  # Its `fetch` job says what is wrong.
        if folder:
            base = base_name(folder)
            sizes = sizes_of(base) if base else Sizes.of(folder)
            return replace(sizes, is_adapted=(folder / ADAPTER).is_file())
    return Sizes()
