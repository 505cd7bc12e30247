"""The toy study's pieces, joined by experiment."""

from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from placeprobe.arrays import Floats
from placeprobe.files import PathLike
from placeprobe.studies.nplm.grid import SeedBlock
from placeprobe.studies.nplm.settings import Experiment
from placeprobe.studies.nplm.steps.corpus import BUILT_IN_PAIRS
from placeprobe.toy.corpus import write_word2vec


@dataclass(frozen=True)
class TrainedExperiment:
    """An experiment with all its seeds."""

    name: str
    stem: str  # for file names
    settings: Experiment
    facts: dict[str, Any]  # what `run_experiment` records for all seeds alike
    by_seed: dict[str, Any]  # arrays with a row for each seed
    embeddings: Floats  # [seeds, words, embedding size]

    def path(self, word: str) -> Floats:
        """Return a followed word's vector over training [seeds, steps, embedding size]."""
        return self.by_seed["vectors"][:, :, self.facts["followed"].index(word)]

    def similarity(self, first: str, second: str) -> Floats:
        """Return the cosine of two followed words over training [seeds, steps]."""
        return (unit(self.path(first)) * unit(self.path(second))).sum(axis=-1)

    def final_similarity(self, first: str, second: str) -> Floats:
        """Return the cosine of any two words after training [seeds], or NaN if one is unknown."""
        words = self.facts["vocabulary"]
        if first not in words or second not in words:
            return np.full(len(self.embeddings), np.nan)
        a, b = (unit(self.embeddings[:, words.index(word)]) for word in (first, second))
        return (a * b).sum(axis=-1)

    def finals(self) -> pd.DataFrame:
        losses = {key: self.by_seed[key] for key in ("train_loss", "heldout_loss")}
        cosines = {"_".join(pair): self.final_similarity(*pair) for pair in BUILT_IN_PAIRS}
        seeds = self.by_seed["seed"].astype(int)
        return pd.DataFrame({"experiment": self.name, "seed": seeds, **losses, **cosines})


def unit(vectors: Floats) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def read_runs(blocks: list[SeedBlock]) -> list[TrainedExperiment]:
    runs = []
    for name, group in groupby(blocks, key=lambda block: block.name):
        own = list(group)
        records = [block.piece.record() for block in own]
        by_seed = {
            key: np.concatenate([np.array(record["by_seed"][key], float) for record in records])
            for key in records[0]["by_seed"]
        }
        embeddings = np.concatenate([np.load(block.piece.path(".npy")) for block in own])
        stem, settings = own[0].stem, own[0].experiment
        runs.append(TrainedExperiment(name, stem, settings, records[0], by_seed, embeddings))
    return runs


def export_vectors(runs: list[TrainedExperiment], folder: PathLike) -> None:
    for run in runs:
        for seed, embeddings in zip(run.by_seed["seed"], run.embeddings, strict=True):
            path = Path(folder, f"{run.stem}-seed{seed:.0f}.txt")
            write_word2vec(path, run.facts["vocabulary"], embeddings)
