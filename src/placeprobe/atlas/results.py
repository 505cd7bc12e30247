"""The atlas study's pieces, divided into mentioned and unmentioned places."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from placeprobe.files import read_json
from placeprobe.reporting.gather import SCORE_COLUMNS, Index, labels, labels_of, read_datasets
from placeprobe.reporting.strict_results import Setting, with_continents
from placeprobe.reporting.uncertainty import Bootstrap, read_examples

CORPORA = ("real", "shuffled")
GROUPS = ("mentioned", "unmentioned")


@dataclass(frozen=True)
class Curve:
    """One model in one setting. The setting's examples are keyed by corpus, step and group."""

    model: str
    steps: list[int]
    groups: list[str]
    setting: Setting[tuple[str, int, str]]


class AtlasResults:
    def __init__(self, index: Index) -> None:
        self.index, self.labels = index, labels(index)
        self.datasets = {name: with_continents(p) for name, p in read_datasets(index).items()}
        self.corpus = read_json(index["corpus"][0]["file"])
        self.mentioned = {
            name: places["name"].isin(self.corpus["mentioned"]).to_numpy()
            for name, places in self.datasets.items()
        }

    def scores(self) -> pd.DataFrame:
        tables = []
        for entry in self.index["fits"]:
            predictions = pd.read_parquet(entry["predictions"])
            groups = self._groups(entry["dataset"], predictions)
            values = predictions.assign(group=groups).groupby(["permutation", "group"])["value"]
            metric = read_json(entry["file"])["scores"]["metric"][0]
            table = values.agg(value="mean", n="count").reset_index()
            tables.append(table.assign(**labels_of(entry), metric=metric, layer="mean"))
        return pd.concat(tables)[[*SCORE_COLUMNS, "split", "layer", "corpus", "step", "group"]]

    def curves(self) -> list[Curve]:
        found: dict[tuple[str, ...], dict[tuple[str, int], list[Index]]] = defaultdict(dict)
        for e in self.index["fits"]:
            key = e["model"], e["dataset"], e["task"], e["split"]
            found[key].setdefault((e["corpus"], e["step"]), []).append(e)
        curves = []
        for (model, dataset, task, split), runs in found.items():
            examples = {}
            for (corpus, step), entries in runs.items():
                whole = read_examples(entries)
                for group, part in whole.groupby(self._groups(dataset, whole.reset_index())):
                    examples[corpus, step, group] = part
            places = self.datasets[dataset]
            bootstrap = Bootstrap(places, split, self.index["bootstrap"])
            steps = sorted({step for _, step, _ in examples})
            groups = sorted({group for _, _, group in examples})
            setting = Setting(dataset, task, split, places, bootstrap, examples)
            curves.append(Curve(model, steps, groups, setting))
        return curves

    def _groups(self, dataset: str, examples: pd.DataFrame) -> np.ndarray:
        """A pair is mentioned if both its places are."""
        rows = examples[[column for column in ("place", "other") if column in examples]]
        return np.where(self.mentioned[dataset][rows.to_numpy()].all(axis=1), *GROUPS)
