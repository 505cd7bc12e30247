"""Planning the paper's protocol and the strict one."""

from dataclasses import dataclass
from itertools import product
from typing import Any

from placeprobe.config import Config
from placeprobe.config.catalogs import Model
from placeprobe.plan.data import DataPlanner, Places, Vectors
from placeprobe.plan.pieces import Piece, Study
from placeprobe.plan.probes import ProbePlanner, designs
from placeprobe.probing import PROTOCOLS, similarity

#: The config's keys that the reports show as they are.
REPORTED = {"contexts", "layers", "pooling", "tasks", "controls", "seeds", "common_places", "note"}


@dataclass
class ProtocolPlanner:
    config: Config
    data: DataPlanner
    probing: ProbePlanner
    unavailable: frozenset[str] = frozenset()

    def paper(self) -> Study:
        config = self.config
        index: dict[str, Any] = self._index(config.models) | {"protocol": "paper", "similarity": []}
        for places in map(self.data.places, config.datasets):
            chosen, left_out = designs(config, "paper", places, config.tasks, ["random"])
            compared = "similarity" in config.tasks
            if compared and (why := similarity.lacks(places.dataset.places)):
                left_out.append({"dataset": places.name, "task": "similarity", "reason": why})
                compared = False
            index["left_out"] += left_out
            peers = self._vectors(config.models, places, index) if chosen or compared else []
            for mean in peers:
                if compared:
                    piece = self.probing.analysis("similarity", mean, {}, peers)
                    index["similarity"].append(_labels(mean) | {"file": piece.path()})
                for (context, vectors), design in product(self._contexts(mean).items(), chosen):
                    probes = [PROTOCOLS["paper"].classifier] if design.classifies else config.probes
                    for probe, seed in product(probes, config.seeds):
                        pieces = self.probing.probes(
                            vectors, design, probe, config.probe(probe), seed, peers=peers
                        )
                        labels = {"task": design.task, "probe": probe, "context": context}
                        index["fits"] += fit_entries(pieces, _labels(mean, **labels, seed=seed))
        return Study(index)

    def strict(self) -> Study:
        config, strict = self.config, self.config.strict
        models = list(dict.fromkeys([*config.models, *strict.baselines]))
        index: dict[str, Any] = self._index(models) | {
            "protocol": "strict",
            "geometry": [],
            "bootstrap": strict.bootstrap,
        }
        for places in map(self.data.places, config.datasets):
            chosen, left_out = designs(config, "strict", places, config.tasks, strict.splits)
            index["left_out"] += left_out
            peers = self._vectors(models, places, index) if chosen else []
            for mean in peers:
                if any(design.task == "gps" for design in chosen):
                    settings = {
                        "alphas": strict.ridge.alphas,
                        "folds": strict.folds,
                        "seed": min(config.seeds),
                    }
                    piece = self.probing.analysis("geometry", mean, settings, peers)
                    index["geometry"].append(_labels(mean) | {"file": piece.path()})
                runs = [
                    (c, v, seed, False)
                    for c, v in self._contexts(mean).items()
                    for seed in config.seeds
                ]
                if strict.layer_sweep and mean.model.contextual:
                    runs.append(("mean", mean, min(config.seeds), True))
                for (context, vectors, seed, each_layer), design in product(runs, chosen):
                    probe = strict.logistic if design.classifies else strict.ridge
                    pieces = self.probing.probes(
                        vectors, design, probe.kind, probe, seed, peers=peers, each_layer=each_layer
                    )
                    labels = _labels(mean, task=design.task, probe=probe.kind, context=context)
                    labels |= {"seed": seed, "split": design.split, "each_layer": each_layer}
                    index["fits"] += fit_entries(pieces, labels)
        return Study(index)

    def _index(self, models: list[str]) -> dict[str, Any]:
        config = self.config
        probes = {name: config.probe(name).model_dump() for name in [*config.probes, "mlp"]}
        return {
            "settings": config.model_dump(include=REPORTED)
            | {"probes": config.probes, "probe_catalog": probes, "folds": config.strict.folds},
            "models": [self._model(config.model(name)) for name in models],
            "datasets": [dataset_entry(config, self.data.places(name)) for name in config.datasets],
            "vectors": [],
            "fits": [],
            "left_out": [],
        }

    def _model(self, model: Model) -> dict[str, Any]:
        entry = model.model_dump() | {"model": model.name, "record": None, "availability": None}
        if model.has_files and model.optional:
            entry["availability"] = self.data.availability(model).path()
        if model.has_files and model.name not in self.unavailable:
            entry["record"] = self.data.record(model).path()
        return entry

    def _vectors(self, names: list[str], places: Places, index: dict[str, Any]) -> list[Vectors]:
        models = [self.config.model(name) for name in names if name not in self.unavailable]
        planned = [self.data.vectors(model, places) for model in models]
        index["vectors"] += [
            _labels(vectors) | {"file": vectors.mean.path()} for vectors in planned
        ]
        return planned

    def _contexts(self, mean: Vectors) -> dict[str, Vectors]:
        alone = self.config.contexts if self.config.per_context and mean.model.contextual else []
        return {"mean": mean} | {c: self.data.vectors(mean.model, mean.places, [c]) for c in alone}


def dataset_entry(config: Config, places: Places) -> dict[str, Any]:
    entry = config.dataset(places.name).model_dump()
    return entry | {"name": places.name, "stem": places.stem, "file": places.piece.path(".parquet")}


def fit_entries(pieces: list[Piece], labels: dict[str, Any]) -> list[dict[str, Any]]:
    return [labels | {"file": p.path(), "predictions": p.path(".parquet")} for p in pieces]


def _labels(vectors: Vectors, **more: Any) -> dict[str, Any]:
    return {"model": vectors.model.name, "dataset": vectors.places.name, **more}
