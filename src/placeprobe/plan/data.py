"""Planning the first two stages: places, and their vectors."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from placeprobe.config import Config
from placeprobe.config.catalogs import Model
from placeprobe.errors import ConfigError, ModelError, suggest
from placeprobe.files import read_json
from placeprobe.places import gazetteer
from placeprobe.places.dataset import Dataset, read_places
from placeprobe.plan.digests import files_digest
from placeprobe.plan.pieces import Needs, Piece, Pieces, flatten
from placeprobe.vectors import SOURCES
from placeprobe.vectors.average import distinct, resolve_layers
from placeprobe.vectors.fetch import fetch, model_files


@dataclass(frozen=True)
class Places:
    name: str  # as typed in the config
    stem: str  # for paths
    dataset: Dataset
    piece: Piece
    shards: list[list[str]]  # the distinct names, in jobs

    def inputs(self) -> dict[str, str]:
        return {"places": self.piece.path(".parquet"), "borders": self.piece.path()}


@dataclass(frozen=True)
class Vectors:
    """One model's vectors for one dataset."""

    model: Model
    places: Places
    shards: list[list[str]]  # every layer: the .npy files of each context
    mean: Piece


@dataclass
class DataPlanner:
    config: Config
    pieces: Pieces
    #: Models that a job trains: the piece that says where each is.
    trained: dict[str, Piece] = field(default_factory=dict)
    _places: dict[str, Places] = field(default_factory=dict)
    _records: dict[str, Piece] = field(default_factory=dict)

    def places(self, name: str) -> Places:
        """Read a dataset now, so that a bad table stops the run before any job does."""
        if name not in self._places:
            entry = self.config.dataset(name)
            source = str(entry.source)
            if source not in gazetteer.BUILT_IN and not Path(source).expanduser().exists():
                known = [*self.config.dataset_catalog, *gazetteer.BUILT_IN]
                raise ConfigError(
                    f"datasets: {source!r} is neither a file under {Path.cwd()} nor a known "
                    f"dataset. {suggest(source, known)}"
                )
            reading = entry.model_dump(include={"source", "columns", "min_population", "encoding"})
            dataset = Dataset.of(read_places(**reading), entry.borders)
            stem = Path(name).stem if name == source else name
            piece = self.pieces.add(
                "places",
                [stem],
                {"fingerprint": dataset.fingerprint()},
                extras={"reading": reading, "borders": entry.borders},
                needs=Needs(mem_mb=1500),
            )
            names, size = distinct(dataset.places["name"]), self.config.names_per_job
            shards = [names[start : start + size] for start in range(0, len(names), size)]
            self._places[name] = Places(name, stem, dataset, piece, shards)
        return self._places[name]

    def record(self, model: Model) -> Piece:
        """The piece that says where a model's files are."""
        if model.name not in self._records:
            arguments, content = model.fetch_arguments(), None
            if model.local and Path(model.source).exists():
                content = files_digest(model_files(Path(model.source)))
            piece = self.pieces.add(
                "fetch",
                [Path(model.source).name],
                {"arguments": arguments, "content": content},
                extras={"layers": self.config.layers},
                needs=Needs(mem_mb=500, runtime=120),
            )
            self._check(model, piece)
            self._records[model.name] = piece
        return self._records[model.name]

    def availability(self, model: Model) -> Piece:
        """The piece that says whether an optional model can be fetched."""
        settings = {key: self.record(model).params[key] for key in ("arguments", "content")}
        return self.pieces.add("try_fetch", [Path(model.source).name], settings)

    def vectors(self, model: Model, places: Places, contexts: list[str] | None = None) -> Vectors:
        """Every layer in each context, and the mean that the config asks for."""
        contexts = sorted(contexts or self.config.contexts) if model.contextual else ["{name}"]
        # Reading a file of word vectors is all the work, so those are not split into shards.
        shards = places.shards if model.contextual else [flatten(places.shards)]
        embedded = [[self._embed(model, places, c, names) for names in shards] for c in contexts]
        arrays, facts = ([[p.path(s) for p in row] for row in embedded] for s in (".npy", ".json"))
        count = len(places.dataset.places)
        layers = sorted(self.config.layers) if model.contextual else [0]
        mean = self.pieces.add(
            "average",
            [model.name, places.stem, "mean" if len(contexts) > 1 else _title(contexts[0])],
            {"arrays": arrays, "facts": facts, "layers": layers},
            inputs={"arrays": flatten(arrays), "facts": flatten(facts)},
            code=["placeprobe.vectors.average"],
            extras={"label": model.label},
            needs=Needs(mem_mb=600 + count // 20, disk=4000 * count),
        )
        return Vectors(model, places, arrays, mean)

    def _embed(self, model: Model, places: Places, context: str, names: list[str]) -> Piece:
        settings: dict[str, Any] = {
            "source": {"class": SOURCES[model.kind], **model.options},
            "names": names,
            "context": context,
            "pooling": self.config.pooling if model.contextual else "mean",
        }
        inputs: dict[str, Any] = {}
        if model.name in self.trained:
            inputs["trained"] = self.trained[model.name].path()
            settings["source"]["path"] = model.source
        elif model.has_files:
            inputs["record"] = self.record(model).path()
        gpu = model.contextual and self.config.device == "cuda"
        return self.pieces.add(
            "embed",
            [model.name, places.stem, _title(context)],
            settings,
            inputs=inputs,
            code=[SOURCES[model.kind], "placeprobe.vectors.store"],
            extras={"device": self.config.device, "label": f"{model.label}, {places.name}"},
            needs=Needs(1500, 20 + len(names) // 60, int(gpu), small=len(names) < 1000 and not gpu),
        )

    def _check(self, model: Model, record: Piece) -> None:
        """Refuse what can be refused without the network. The fetch job checks the rest."""
        found = None
        if model.local:
            try:
                found = fetch(**model.fetch_arguments())
            except ModelError as error:
                if not model.optional:
                    raise ModelError(f"models: {model.name}: {error}") from None
        elif Path(record.path()).exists():
            found = read_json(record.path())
        if found and found["layers"]:
            resolve_layers(self.config.layers, found["layers"], model.label)


def _title(context: str) -> str:
    return context.replace("{name}", "").strip().lower()[:40] or "name"
