"""The whole config."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, PositiveInt, field_validator, model_validator

from placeprobe.config.catalogs import (
    REGRESSORS,
    DatasetEntry,
    Model,
    ModelEntry,
    ProbeEntry,
    probe_entry,
    resolve_model,
)
from placeprobe.config.fields import (
    Context,
    Controls,
    KeyProblem,
    Pooling,
    Section,
    Seed,
    Some,
    Text,
    one_of,
)
from placeprobe.config.studies import Atlas, Nplm, Strict
from placeprobe.errors import suggest
from placeprobe.probing import TASKS

PAPER_CONTEXTS = ("He lives in {name}", "She moved to {name}", "I come from {name}")
PAPER_LAYERS = (-4, -3, -2, -1)


class Config(Section):
    models: Some[Text]
    datasets: Some[Text]
    contexts: Some[Context] = list(PAPER_CONTEXTS)
    per_context: bool = False
    layers: Some[int] = list(PAPER_LAYERS)
    pooling: Pooling = "mean"
    tasks: Some[Annotated[str, one_of(TASKS)]] = list(TASKS)
    probes: Some[Text] = ["lasso", "mlp"]
    controls: Controls = 10
    seeds: Some[Seed] = [0, 1, 2]
    common_places: bool = False
    device: Annotated[str, one_of(["auto", "cpu", "cuda"])] = "auto"
    names_per_job: PositiveInt = 8192
    note: str | None = None

    model_catalog: dict[str, ModelEntry] = {}
    dataset_catalog: dict[str, DatasetEntry] = {}
    probe_catalog: dict[str, Annotated[ProbeEntry, BeforeValidator(probe_entry)]] = {}

    strict: Strict = Strict()
    nplm: Nplm = Nplm()
    atlas: Atlas = Atlas()

    @field_validator("probe_catalog", mode="before")
    @classmethod
    def _kind_is_name(cls, catalog: Any) -> Any:
        if not isinstance(catalog, dict):
            return catalog
        return {
            name: {"kind": name} | entry if isinstance(entry, dict) else entry
            for name, entry in catalog.items()
        }

    @model_validator(mode="after")
    def _names_are_defined(self) -> Self:
        known = list(dict.fromkeys([*self.probe_catalog, *REGRESSORS]))
        for name in self.probes:
            if name not in known:
                raise KeyProblem(f"{name!r} is unknown. {suggest(name, known)}", "probes")
        # An entry needs no source if its name is one. A plain word that is none is a typo.
        for key, selected in (("model_catalog", self.models), ("dataset_catalog", self.datasets)):
            catalog = getattr(self, key)
            defined = [name for name, entry in catalog.items() if entry.source]
            for name in catalog:
                if name not in (*defined, *selected) and not set("/.") & set(name):
                    raise KeyProblem(f"it has no `source`. {suggest(name, defined)}", key, name)
        return self

    def model(self, name: str) -> Model:
        return resolve_model(name, self.model_catalog)

    def dataset(self, name: str) -> DatasetEntry:
        entry = self.dataset_catalog.get(name, DatasetEntry())
        return entry.model_copy(update={"source": entry.source or name})

    def probe(self, name: str) -> ProbeEntry:
        return self.probe_catalog.get(name) or REGRESSORS[name]()
