"""The key `pinned`: what a run stood on, and how another differs from it."""

import warnings
from copy import deepcopy
from importlib.metadata import version
from typing import Any

from placeprobe import __version__
from placeprobe.checksums import digest
from placeprobe.errors import ConfigError
from placeprobe.pieces.code import LOCKED, edits
from placeprobe.places.columns import Column
from placeprobe.places.dataset import Dataset
from placeprobe.settings import Section

LIBRARIES = ("numpy", "scikit-learn", "torch", "transformers")


class Pinned(Section):
    versions: dict[str, str] = {}
    tables: dict[str, dict[str, str]] = {}  # for each dataset, a checksum of each column
    models: dict[str, str] = {}  # a checksum of each local model's files
    texts: dict[str, str] = {}  # a checksum of each text that a model is trained on

    def compare_versions(self, now: dict[str, str]) -> None:
        for name in dict.fromkeys([*self.versions, *now]) if self.versions else ():
            then, found = (each.get(name, "none") for each in (self.versions, now))
            if then != found:
                message = f"pinned: {name} was {then}, and is {found}. Scores may differ."
                warnings.warn(message, stacklevel=2)

    def require_table(self, name: str, dataset: Dataset, used: list[Column]) -> None:
        if name not in self.tables:
            if self.tables:
                _warn_of_unpinned("dataset", name)
            return
        now = column_checksums(dataset)
        pinned = self.tables[name]
        usual = ["population", "country", "borders"]  # The others are read only if they are used.
        read = {*now, *(column.name for column in used)}
        compared = dict.fromkeys([*(key for key in pinned if key in read), *usual])
        if changed := [key for key in compared if pinned.get(key) != now.get(key)]:
            raise ConfigError(
                f"pinned: the dataset {name} differs in {', '.join(changed)}. Get the table that "
                "was pinned, or delete its entry under `pinned.tables` to go on with this one."
            )

    def require_model(self, name: str, content: str | None) -> None:
        if content and self.tables and name.removeprefix("untrained:") not in self.models:
            _warn_of_unpinned("model", name)
        if content and self.models.get(name, content) != content:
            raise ConfigError(
                f"pinned: the files of the model {name} differ. Get those that were pinned, or "
                "delete its line under `pinned.models` to go on with these."
            )

    def require_text(self, path: str, content: str) -> None:
        if self.texts.get(path, content) != content:
            raise ConfigError(
                f"pinned: the text {path} differs. Get the one that was pinned, or delete its line "
                "under `pinned.texts` to go on with this one."
            )


def upgraded(settings: dict[str, Any]) -> dict[str, Any]:
    """A pinned config without the keys that only earlier releases had. They changed no score."""
    catalog = settings.get("probe_catalog")
    if "pinned" not in settings or not isinstance(catalog, dict):
        return settings
    catalog = deepcopy(catalog)
    for entry in catalog.values():
        if isinstance(entry, dict):
            entry.pop("permutations_per_gpu_job", None)
    return settings | {"probe_catalog": catalog}


def _warn_of_unpinned(kind: str, name: str) -> None:
    warnings.warn(f"pinned: the {kind} {name} has no checksum, so is not compared.", stacklevel=2)


def current_versions() -> dict[str, str]:
    edited = {f"the edit to {name}": mark[:12] for name, mark in edits(LOCKED).items()}
    return {"placeprobe": __version__} | {name: version(name) for name in LIBRARIES} | edited


def column_checksums(*readings: Dataset) -> dict[str, str]:
    """Of the content, so that a table may be saved in another format."""
    columns = {name: column for each in readings for name, column in each.places.items()}
    parts = {name: column.to_csv(index=False) for name, column in columns.items()}
    if readings[0].borders is not None:
        parts["borders"] = str(readings[0].borders.tolist())
    return {str(name): digest(text)[:16] for name, text in parts.items()}
