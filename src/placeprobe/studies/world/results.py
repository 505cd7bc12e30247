"""R² on the test rows: on all of them, and on the names with and without a comma."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from placeprobe.pieces.fits import Fit
from placeprobe.probing.splits import FEWEST
from placeprobe.scoring.bootstrap import Estimate
from placeprobe.scoring.condition import Setting
from placeprobe.scoring.fits import examples_by_layer, read_examples
from placeprobe.studies.world.grid import DATASET, World


@dataclass(frozen=True)
class Row:
    model: str
    layer: str  # "last", the number of the one that was chosen, or "" for what has none
    examples: pd.DataFrame


class WorldResults:
    def __init__(self, study: World) -> None:
        self.study, comparison = study, study.comparison
        dataset, design = comparison.datasets[0].piece.dataset(), comparison.trials[0].design
        self.setting = Setting(DATASET, dataset, design, study.bootstrap)
        has_comma = dataset.places["name"].str.contains(",")
        everything = pd.Series(True, has_comma.index)
        self.subsets = {"all": everything, "comma": has_comma, "no comma": ~has_comma}

    @cached_property
    def rows(self) -> list[Row]:
        comparison, rows = self.study.comparison, []
        has_layers = {e.model.name: e.model.source.contextual for e in comparison.models}
        sweeps = {sweep.model: sweep for sweep in self.study.sweeps}
        for trial in comparison.trials:
            layer = "last" if has_layers[trial.model] else ""
            rows.append(Row(trial.model, layer, read_examples([trial])))
            if (sweep := sweeps.get(trial.model)) and len(found := curve(sweep.validation)):
                chosen = str(found.idxmax())
                rows.append(Row(trial.model, chosen, examples_by_layer(sweep.test)[chosen]))
        return rows

    def score(self, row: Row, names: str) -> Estimate:
        return self.setting.score(self._rescored(row.examples, names))

    def lead(self, row: Row, names: str) -> Estimate:
        """Over spelling, on the test rows that both have."""
        spelt = next(each.examples for each in self.rows if each.model == "spelling")
        pair = (
            self._rescored(each.loc[row.examples.index], names) for each in (row.examples, spelt)
        )
        return self.setting.difference(*pair)

    @cached_property
    def scores(self) -> pd.DataFrame:
        found = [
            (row.model, row.layer, names, metric, each.value, each.low, each.high, each.n)
            for row in self.rows
            for names in self.subsets
            for metric, each in (("r2", self.score(row, names)), ("lead", self.lead(row, names)))
        ]
        columns = ["model", "layer", "names", "metric", "value", "low", "high", "n"]
        return pd.DataFrame(found, columns=columns)

    def _rescored(self, examples: pd.DataFrame, names: str) -> pd.DataFrame:
        """R² within a subset is measured against that subset's own variance."""
        own = examples[self.subsets[names][examples.index.get_level_values("place")].to_numpy()]
        if len(own) < FEWEST:
            return own.iloc[:0]
        task = self.setting.task
        return own.assign(real=task.values(*task.truth_and_guess(own)))


def curve(sweep: Fit) -> pd.Series:
    """R² by layer."""
    scores = pd.DataFrame(sweep.record()["scores"])
    return pd.Series(scores["value"].to_numpy(), scores["layer"].astype(int))
