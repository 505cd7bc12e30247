"""Scores for each pair of a training language and a test language."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd

from placeprobe.arrays import Floats, Mask
from placeprobe.places.gazetteer import countries_speaking
from placeprobe.probing.splits import MIN_PLACES
from placeprobe.scoring.bootstrap import Bootstrap, Estimate, estimates_table
from placeprobe.scoring.condition import Condition
from placeprobe.scoring.table import stacked
from placeprobe.studies.languages.grid import BASELINES, Languages
from placeprobe.studies.languages.settings import normal
from placeprobe.studies.languages.steps.recipes import Transfer


@dataclass(frozen=True)
class TransferScores:
    """Every model on one dataset and split."""

    condition: Condition
    pieces: dict[str, list[Transfer]]  # for each model, a piece for each seed
    codes: list[str]

    @property
    def models(self) -> list[str]:
        return [model for model in self.pieces if model not in BASELINES]

    @property
    def title(self) -> str:
        return f"{self.condition.name}, {self.condition.design.split.title}"

    @property
    def why_unmeasured(self) -> str | None:
        reasons = (piece.record()["why"] for piece in self.pieces["constant"])
        return next(filter(None, reasons), None)

    @cached_property
    def names(self) -> pd.DataFrame:
        """Each place's name, with a column for each language."""
        names = zip(sorted(self.codes), self.pieces["constant"][0].names, strict=True)
        return pd.DataFrame(dict(names))

    def score(self, model: str, metric: str, trained: str, tested: str = "") -> Estimate:
        return self.scores.get((model, trained, tested or trained, metric), Estimate())

    @cached_property
    def scores(self) -> dict[tuple[str, str, str, str], Estimate]:
        """Every score, by model, training language, test language and metric."""
        found: dict[tuple[str, str, str, str], Estimate] = {}
        for model, trained, tested in product(self.pieces, self.codes, self.codes):
            by_place = self._by_place(model, trained, tested)
            metrics = {name: self._mean(values) for name, values in by_place.items()}
            if trained == tested:
                metrics |= self._home(model, tested)
            found |= {(model, trained, tested, name): each for name, each in metrics.items()}
        return found

    @cached_property
    def _km(self) -> dict[str, Floats]:
        """Each model's stored errors, averaged over the seeds."""
        return {
            model: np.mean([np.load(piece.path(".npy")) for piece in pieces], axis=0, dtype=float)
            for model, pieces in self.pieces.items()
        }

    def _errors(self, model: str, trained: str, tested: str = "") -> pd.DataFrame:
        """Return the probe's error (`km`) and its controls' (`control`) at each tested place."""
        row, column = map(sorted(self.codes).index, (trained, tested or trained))
        table = pd.DataFrame(self._km[model][:, row, column].T, columns=["km", "control"])
        return table.rename_axis("place").dropna(subset="km")

    def _by_place(self, model: str, trained: str, tested: str) -> dict[str, pd.Series]:
        """Return each metric's value at each place."""
        table = self._errors(model, trained, tested)
        table["gain"] = table["control"] - table["km"]
        table["lead_over_spelling"] = self._errors("spelling", trained, tested)["km"] - table["km"]
        if not self.pieces[model][0].controls:
            table = table.drop(columns=["control", "gain"])
        if trained == tested:
            in_first_language = self._errors(model, self.codes[0])["km"]
            return dict(table.assign(lead_over_first=in_first_language - table["km"]))
        differs = self.names[trained].str.casefold() != self.names[tested].str.casefold()
        return dict(table) | dict(table[differs[table.index]].add_suffix("_differing"))

    def _mean(self, values: pd.Series) -> Estimate:
        is_enough = len(values) >= MIN_PLACES
        return self.condition.metric.score(values) if is_enough else Estimate(n=len(values))

    def _home(self, model: str, code: str) -> dict[str, Estimate]:
        places = self.condition.places
        others = [self._errors(model, other)["km"] for other in self.codes if other != code]
        if not others or "country" not in places:
            return {}
        lead = sum(others) / len(others) - self._errors(model, code)["km"]
        is_home = places["country"][lead.index].isin(countries_speaking(normal(code))).to_numpy()
        remoteness = self._errors("constant", code)["km"]
        return at_home(lead, is_home, remoteness, self.condition.metric.bootstrap)


def at_home(
    lead: pd.Series, is_home: Mask, remoteness: pd.Series, bootstrap: Bootstrap
) -> dict[str, Estimate]:
    """Estimate a language's lead at home, and its lead at other places that are as remote.

    A weak probe errs towards the middle of the places. A language that is weaker everywhere
    therefore loses least there, and without this control it would seem to know a central home.
    """
    home = advantage = Estimate(n=int(is_home.sum()))
    away = Estimate(n=len(lead) - home.n)
    if min(home.n, away.n) >= MIN_PLACES:
        home = bootstrap.mean(lead[is_home])
        x, y = (remoteness - remoteness[is_home].mean())[~is_home], lead[~is_home]
        away = bootstrap.estimate(pd.DataFrame({"x": x, "y": y, "xx": x * x, "xy": x * y}), _at_0)
        # The two share no country, so their errors add in quadrature.
        value = home.value - away.value
        low = value - np.hypot(home.value - home.low, away.high - away.value)
        high = value + np.hypot(home.high - home.value, away.value - away.low)
        advantage = Estimate(value, low, high, home.n, min(home.freedom, away.freedom))
    return {"lead_at_home": home, "lead_elsewhere": away, "home_advantage": advantage}


def _at_0(means: pd.DataFrame) -> pd.Series:
    """Return the intercept of the least-squares line."""
    x, y = means["x"], means["y"]
    return y - x * (means["xy"] - x * y) / (means["xx"] - x * x)


def transfer_scores(study: Languages) -> list[TransferScores]:
    found: dict[tuple[str, str], TransferScores] = {}
    for fits in study.transfers:
        empty = TransferScores(study.condition(fits.dataset, fits.design), {}, study.codes)
        scores = found.setdefault((fits.dataset, fits.design.split.name), empty)
        scores.pieces[fits.model] = fits.pieces
    return list(found.values())


def scores_table(results: list[TransferScores]) -> pd.DataFrame:
    keys = ["model", "trained_on", "tested_on", "metric"]
    tables = (estimates_table(each.scores, keys).assign(**each.condition.key) for each in results)
    return stacked(tables, ["model", "dataset", "split", *keys[1:], "value", "low", "high", "n"])
