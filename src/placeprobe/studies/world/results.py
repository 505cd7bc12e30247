"""R² on the test rows: on all of them, and on the names with and without a comma."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd

from placeprobe.arrays import Mask
from placeprobe.pieces.fits import Fit
from placeprobe.probing.splits import MIN_PLACES
from placeprobe.scoring.bootstrap import Estimate
from placeprobe.scoring.fits import examples_by_layer, read_examples
from placeprobe.scoring.table import ScoreTable
from placeprobe.studies.world.grid import DATASET, World

NAMES = {"all": "All names", "comma": "With a comma", "no comma": "Without a comma"}


@dataclass(frozen=True)
class Predictor:
    """A baseline, or one layer of a model."""

    model: str
    layer: str  # "last", the number of the layer that validation chose, or "" if there is none
    examples: pd.DataFrame


class WorldResults:
    def __init__(self, study: World) -> None:
        self.condition = study.condition(DATASET, study.trials[0].design)
        self.predictors = dict(_predictors(study))
        self.spelling = study.labels["spelling"]
        has_comma = self.condition.places["name"].str.contains(",").to_numpy(bool)
        subsets = (np.ones_like(has_comma), has_comma, ~has_comma)
        #: For each kind of names, the scores of all predictors under their labels.
        self.tables = dict(zip(NAMES, map(self._table, subsets), strict=True))

    @cached_property
    def scores(self) -> dict[tuple[str, str, str, str], Estimate]:
        """Each R² and each lead over spelling, by model, layer, kind of names and metric."""
        found = {}
        for (label, each), (names, table) in product(self.predictors.items(), self.tables.items()):
            found[each.model, each.layer, names, "r2"] = table.metric.score(table.values(label))
            found[each.model, each.layer, names, "lead"] = table.difference(label, self.spelling)
        return found

    def _table(self, subset: Mask) -> ScoreTable:
        """Score the subset. Spelling is compared with each predictor on the places of both."""
        values, refits, spelt = {}, {}, self.predictors[self.spelling].examples
        for label, each in self.predictors.items():
            values[label] = self._rescored(each.examples, subset)
            refits[self.spelling, label] = self._rescored(spelt.loc[each.examples.index], subset)
        return replace(ScoreTable.of(values, self.condition.metric), refits=refits)

    def _rescored(self, examples: pd.DataFrame, subset: Mask) -> pd.Series:
        """Score the examples again, since R² within a subset is relative to its own variance."""
        own, task = examples[subset[examples.index.get_level_values("place")]], self.condition.task
        if len(own) < MIN_PLACES:
            return own["value"].iloc[:0]
        return pd.Series(task.values(*task.truth_and_guess(own)), own.index)


def _predictors(study: World) -> Iterator[tuple[str, Predictor]]:
    has_layers = {each.model.name: each.model.source.contextual for each in study.models}
    sweeps = {sweep.model: sweep for sweep in study.sweeps}
    for trial in study.trials:
        model, label, examples = trial.model, study.labels[trial.model], read_examples([trial])
        if has_layers[model]:
            yield f"{label} (last layer)", Predictor(model, "last", examples)
        else:
            yield label, Predictor(model, "", examples)
        if model in sweeps and len(validated := r2_by_layer(sweeps[model].validation)):
            layer = str(validated.idxmax())
            chosen = Predictor(model, layer, examples_by_layer(sweeps[model].test)[layer])
            yield f"{label} (layer {layer}, chosen on the training rows)", chosen


def r2_by_layer(sweep: Fit) -> pd.Series:
    scores = pd.DataFrame(sweep.record()["scores"])
    return pd.Series(scores["value"].to_numpy(), scores["layer"].astype(int))
