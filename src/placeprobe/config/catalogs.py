"""The entries of the three catalogues."""

import re
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, NonNegativeFloat, PositiveFloat, PositiveInt

from placeprobe.config.fields import Folds, KeyProblem, Section, Some, Text, one_of
from placeprobe.errors import ConfigError, suggest
from placeprobe.places.header import SPELLINGS
from placeprobe.probing import PROBES
from placeprobe.vectors import BASELINES, SOURCES

HUB_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)
PRECOMPUTED_SUFFIXES = (".npz", ".parquet")
STATIC_SUFFIXES = (".bin", ".txt", ".vec", ".gz", ".kv", ".model", ".w2v")
#: The keys that a kind's class takes, besides `path`.
OPTIONS = {"transformer": ("dtype", "trust_remote_code"), "static": ("lowercase", "separator")}


class ModelEntry(Section):
    source: Text | None = None
    label: Text | None = None
    kind: Annotated[str, one_of(SOURCES)] | None = None
    optional: bool = False
    revision: Text | None = None
    dtype: Annotated[str, one_of(["float32", "bfloat16", "float16"])] = "float32"
    trust_remote_code: bool = False
    lowercase: bool = False
    separator: str | None = None


class Model(Section):
    """A model as it was selected, with nothing left to infer."""

    name: str
    label: str
    kind: str
    source: str
    local: bool = False
    optional: bool = False
    revision: str | None = None
    options: dict[str, Any]  # for the kind's class

    @property
    def contextual(self) -> bool:
        return self.kind == "transformer"

    @property
    def has_files(self) -> bool:
        return self.kind not in BASELINES

    def fetch_arguments(self) -> dict[str, Any]:
        trust = self.options.get("trust_remote_code", False)
        return self.model_dump(include={"kind", "source", "local", "revision"}) | {
            "trust_remote_code": trust
        }


def resolve_model(name: str, catalog: dict[str, ModelEntry]) -> Model:
    """What an entry of `models` means."""
    if name not in catalog and name.startswith("untrained:"):
        trained = resolve_model(name.removeprefix("untrained:"), catalog)
        if not trained.contextual:
            raise ConfigError(f"models: {name!r}: only a transformer can be untrained.")
        options = trained.options | {"untrained": True}
        changes = {"name": name, "label": f"{trained.label}, untrained", "options": options}
        return trained.model_copy(update=changes)

    entry = catalog.get(name, ModelEntry())
    source, label = entry.source or name, entry.label or name
    if (baseline := entry.kind or source) in BASELINES:
        return Model(name=name, label=label, kind=baseline, source=baseline, options={})
    path = Path(source).expanduser()
    is_file = path.is_file() or path.suffix.lower() in PRECOMPUTED_SUFFIXES + STATIC_SUFFIXES
    local = path.exists() or is_file or not HUB_ID.fullmatch(source)
    kind = entry.kind or "transformer"
    if not entry.kind and is_file and not path.is_dir():
        kind = "precomputed" if path.suffix.lower() in PRECOMPUTED_SUFFIXES else "static"
    if not local and name not in catalog:
        _refuse_typo(name, [*catalog, *BASELINES])

    allowed = {
        *OPTIONS.get(kind, ()),
        *(["revision"] if kind == "transformer" and not local else []),
    }
    changed = entry.model_dump(
        exclude_defaults=True, exclude={"source", "label", "kind", "optional"}
    )
    if misplaced := sorted(set(changed) - allowed):
        raise ConfigError(
            f"model_catalog.{name}.{misplaced[0]} does not apply to the "
            f"{'local ' * local}{kind} model {source!r}. Remove it."
        )
    return Model(
        name=name,
        label=label,
        kind=kind,
        source=str(path) if local else source,
        local=local or kind == "precomputed",
        optional=entry.optional,
        revision=entry.revision,
        options={key: getattr(entry, key) for key in OPTIONS.get(kind, ())},
    )


def _refuse_typo(name: str, known: list[str]) -> None:
    """Any word may be a hub id, but not one that is a slip of the finger from a known name."""
    plain = name.lower()
    if get_close_matches(plain, known, cutoff=0.85) or sorted(plain) in map(sorted, known):
        raise ConfigError(
            f"models: {name!r} is unknown. {suggest(name, known)} "
            "For a hub model of this name, write OWNER/NAME."
        )


class DatasetEntry(Section):
    source: Text | None = None
    min_population: NonNegativeFloat | None = None
    columns: dict[Annotated[str, one_of(SPELLINGS)], Text | None] = {}
    encoding: Text | None = None
    borders: Text | None = None
    folds: Folds | None = None
    population_unit: PositiveFloat = 1.0


class ProbeEntry(Section):
    kind: str = ""
    permutations_per_job: PositiveInt = 10

    def block_size(self, device: str) -> int:
        return self.permutations_per_job

    def recipe(self, task: str) -> dict[str, Any]:
        """The class and its arguments: all that can change a fit."""
        return {"class": PROBES[self.kind], **self.model_dump(exclude=set(ProbeEntry.model_fields))}


class Alphas(Section):
    gps: PositiveFloat = 0.5
    population: PositiveFloat = 1.0


def _for_both_tasks(value: Any) -> Any:
    return value if isinstance(value, dict) else dict.fromkeys(Alphas.model_fields, value)


class LassoEntry(ProbeEntry):
    kind: str = "lasso"
    alpha: Annotated[Alphas, BeforeValidator(_for_both_tasks)] = Alphas()
    max_iter: PositiveInt = 2000

    def recipe(self, task: str) -> dict[str, Any]:
        return super().recipe(task) | {"alpha": getattr(self.alpha, task)}


class MlpEntry(ProbeEntry):
    kind: str = "mlp"
    backend: Annotated[str, one_of(["torch", "sklearn"])] = "torch"
    hidden_units: PositiveInt = 100
    max_epochs: PositiveInt = 2000
    learning_rate: PositiveFloat = 1e-3
    l2: NonNegativeFloat = 1e-4
    batch_size: PositiveInt = 200
    tolerance: NonNegativeFloat = 1e-4
    patience: PositiveInt = 10
    permutations_per_job: PositiveInt = 5
    permutations_per_gpu_job: PositiveInt = 10

    def block_size(self, device: str) -> int:
        on_gpu = device == "cuda" and self.backend == "torch"
        return self.permutations_per_gpu_job if on_gpu else self.permutations_per_job

    def recipe(self, task: str) -> dict[str, Any]:
        unused = {*ProbeEntry.model_fields, "backend", "permutations_per_gpu_job"}
        return {"class": PROBES[f"mlp-{self.backend}"], **self.model_dump(exclude=unused)}


class RidgeEntry(ProbeEntry):
    kind: str = "ridge"
    alphas: Some[PositiveFloat] = [10 ** (half / 2) for half in range(-2, 15)]


class LogisticEntry(ProbeEntry):
    kind: str = "logistic"
    c: PositiveFloat = 1.0
    max_iter: PositiveInt = 1000


REGRESSORS: dict[str, type[ProbeEntry]] = {
    "lasso": LassoEntry,
    "mlp": MlpEntry,
    "ridge": RidgeEntry,
}


def probe_entry(values: Any) -> Any:
    """Validate an entry of `probe_catalog` as its kind."""
    if not isinstance(values, dict):
        return values
    if (kind := str(values.get("kind"))) not in REGRESSORS:
        raise KeyProblem(f"{kind!r} is not a kind of probe. {suggest(kind, REGRESSORS)}", "kind")
    return REGRESSORS[kind].model_validate(values)
