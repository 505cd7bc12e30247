"""Planning the atlas study. Its checkpoints go through the ordinary embedding and probing rules."""

from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from placeprobe.config import Config
from placeprobe.config.catalogs import Model
from placeprobe.errors import ConfigError, suggest
from placeprobe.nplm.corpus import read_text
from placeprobe.plan.data import DataPlanner, Places
from placeprobe.plan.digests import digest
from placeprobe.plan.pieces import Needs, Piece, Study, flatten
from placeprobe.plan.probes import ProbePlanner, designs
from placeprobe.plan.protocols import dataset_entry, fit_entries

TOY = "nplm"
CORPORA = ("real", "shuffled")


@dataclass(frozen=True)
class Training:
    """One model with one seed, trained on each corpus."""

    model: Model  # what each checkpoint is read as
    seed: int
    runs: dict[str, Piece]
    steps: list[int]
    probe_seeds: list[int]
    suffix: str = ""


class AtlasPlanner:
    def __init__(self, config: Config, data: DataPlanner, probing: ProbePlanner) -> None:
        self.config, self.atlas, self.data, self.probing = config, config.atlas, data, probing
        self.datasets = [data.places(name) for name in self.atlas.datasets]
        names = {name: None for places in self.datasets for name in flatten(places.shards)}
        for name in self.atlas.watch:
            if name not in names:
                raise ConfigError(
                    f"atlas.watch: {name!r} is in none of the datasets. {suggest(name, names)}"
                )
        text = self.atlas.text
        self.corpus = data.pieces.add(
            "atlas_corpus",
            ["atlas"],
            {
                "corpus": self.atlas.model_dump(include={"unmentioned", "sentences", "seed"}),
                "content": text and digest(read_text(text)),
            },
            inputs={"places": [places.piece.path(".parquet") for places in self.datasets]},
            code=["placeprobe.atlas.corpus"],
            extras={"text": text},
        )

    def plan(self) -> Study:
        index: dict[str, Any] = {
            "corpus": [{"file": self.corpus.path()}],
            "datasets": [dataset_entry(self.config, places) for places in self.datasets],
            "bootstrap": self.config.strict.bootstrap,
            "watch": {"names": self.atlas.watch},
            **{part: [] for part in ("models", "runs", "fits", "vectors", "drift", "left_out")},
        }
        trainings = {
            name: self._toys() if name == TOY else [self._finetuned(name)]
            for name in self.atlas.models
        }
        for name, (first, *others) in trainings.items():
            index["models"].append({"name": name, "label": first.model.label})
            index["runs"] += [
                {"model": name, "corpus": corpus, "seed": training.seed, "file": piece.path()}
                for training in (first, *others)
                for corpus, piece in training.runs.items()
            ]
        for places in self.datasets:
            strict = self.config.strict
            chosen, left_out = designs(
                self.config, "strict", places, ["gps", "borders"], strict.splits
            )
            index["left_out"] += left_out
            for name, (first, *others) in trainings.items():
                self._compare_ends(index, name, first, places)
                for training, corpus, design in product((first, *others), CORPORA, chosen):
                    probe = strict.logistic if design.classifies else strict.ridge
                    labels = {
                        "model": name,
                        "dataset": places.name,
                        "task": design.task,
                        "probe": probe.kind,
                    }
                    labels |= {"context": "mean", "split": design.split, "corpus": corpus}
                    for step, seed in product(training.steps, training.probe_seeds):
                        vectors = self.data.vectors(
                            self._checkpoint(training, corpus, step), places
                        )
                        pieces = self.probing.probes(vectors, design, probe.kind, probe, seed)
                        index["fits"] += fit_entries(pieces, {**labels, "step": step, "seed": seed})
        return Study(index)

    def _compare_ends(
        self, index: dict[str, Any], name: str, training: Training, places: Places
    ) -> None:
        before = self.data.vectors(self._checkpoint(training, "real", 0), places)
        ends = [("real", 0, before)]
        for corpus in CORPORA:
            after = self.data.vectors(
                self._checkpoint(training, corpus, training.steps[-1]), places
            )
            ends.append((corpus, training.steps[-1], after))
            piece = self.data.pieces.add(
                "atlas_drift",
                [name, places.stem, corpus],
                {"before": before.shards, "after": after.shards},
                inputs={
                    "vectors": flatten([*before.shards, *after.shards]),
                    "places": places.piece.path(".parquet"),
                    "corpus": self.corpus.path(),
                },
                code=["placeprobe.atlas.drift"],
            )
            index["drift"].append(
                {"model": name, "dataset": places.name, "corpus": corpus, "file": piece.path()}
            )
        index["vectors"] += [
            {
                "model": name,
                "dataset": places.name,
                "corpus": corpus,
                "step": step,
                "array": v.mean.path(".npy"),
            }
            for corpus, step, v in ends
        ]

    def _checkpoint(self, training: Training, corpus: str, step: int) -> Model:
        corpus = corpus if step else "real"  # Both corpora start from the same weights.
        run, base = training.runs[corpus], training.model
        name = f"{base.name}-{corpus}-seed{training.seed}-step{step}"
        source = str(Path(run.path(""), f"checkpoint-{step}{training.suffix}"))
        self.data.trained[name] = run
        return base.model_copy(
            update={"name": name, "label": name, "source": source, "local": True}
        )

    def _finetuned(self, name: str) -> Training:
        model, steps = self.config.model(name), _steps(self.atlas.checkpoints, "atlas")
        if not model.contextual or model.options.get("untrained"):
            raise ConfigError(
                f"atlas.models: {name!r} cannot be fine-tuned. Give a transformer, or {TOY}."
            )
        training = self.atlas.model_dump(include={"batch_size", "learning_rate", "seed"})
        gpu = int(self.config.device == "cuda")
        runs = {
            corpus: self.data.pieces.add(
                "atlas_finetune",
                [name, corpus],
                {
                    "training": training | {"checkpoints": steps},
                    "trust": model.options["trust_remote_code"],
                },
                inputs={
                    "text": self.corpus.path(f".{corpus}.txt"),
                    "record": self.data.record(model).path(),
                },
                code=["placeprobe.atlas.finetune"],
                extras={"device": self.config.device},
                needs=Needs(2000, 20 + steps[-1] // 4, gpu, small=False, model_copies=6),
            )
            for corpus in CORPORA
        }
        return Training(model, self.atlas.seed, runs, steps, self.config.seeds)

    def _toys(self) -> list[Training]:
        toy = self.atlas.toy
        steps = _steps(toy.checkpoints, "atlas.toy")
        model = Model(
            name=TOY, label="Toy model", kind="static", source=TOY, options={"separator": "_"}
        )
        trainings = []
        for seed in toy.seeds:
            runs = {
                corpus: self.data.pieces.add(
                    "atlas_toy",
                    [f"{corpus}-seed{seed}"],
                    {"toy": toy.model_dump() | {"checkpoints": steps, "seeds": [seed]}},
                    inputs={
                        "text": self.corpus.path(f".{corpus}.txt"),
                        "corpus": self.corpus.path(),
                    },
                    code=["placeprobe.atlas.toy"],
                    needs=Needs(mem_mb=1500, runtime=10 + steps[-1] // 1000),
                )
                for corpus in CORPORA
            }
            trainings.append(Training(model, seed, runs, steps, [seed], suffix=".txt"))
        return trainings


def _steps(checkpoints: list[int], section: str) -> list[int]:
    if not max(checkpoints):
        raise ConfigError(f"{section}.checkpoints: there is only step 0. Add a later one.")
    return sorted({0, *checkpoints})
