"""Scores for each pair of languages, with intervals."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd

from placeprobe.arrays import Floats, Mask
from placeprobe.places.gazetteer import countries_speaking
from placeprobe.probing.splits import FEWEST
from placeprobe.scoring.bootstrap import Bootstrap, Estimate
from placeprobe.scoring.condition import Setting
from placeprobe.studies.languages.grid import BASELINES, Crossing, Languages
from placeprobe.studies.languages.settings import normal

COLUMNS = ["model", "dataset", "split", "trained_on", "tested_on", "metric"]


@dataclass(frozen=True)
class Matrix:
    """A crossing's error at each place that was tested, as a mean over the seeds."""

    crossing: Crossing
    study: Languages

    @cached_property
    def setting(self) -> Setting:
        crossing, draws = self.crossing, self.study.bootstrap
        return Setting(
            crossing.dataset, crossing.pieces[0].places.dataset(), crossing.design, draws
        )

    @cached_property
    def names(self) -> pd.DataFrame:
        names = zip(sorted(self.study.codes), self.crossing.pieces[0].names, strict=True)
        return pd.DataFrame(dict(names))

    @cached_property
    def _km(self) -> Floats:
        pieces = self.crossing.pieces
        return np.mean([np.load(piece.path(".npy")) for piece in pieces], axis=0, dtype=float)

    def errors(self, trained: str, tested: str) -> pd.DataFrame:
        """Each place's `real` and `control` error."""
        row, column = map(sorted(self.study.codes).index, (trained, tested))
        index = pd.MultiIndex.from_product(
            [[0], self.setting.places.index], names=["seed", "place"]
        )
        table = pd.DataFrame(self._km[:, row, column].T, index, ["real", "control"])
        return table.dropna(subset="real")

    def own(self, code: str) -> pd.Series:
        return self.errors(code, code)["real"]

    def mean(self, values: pd.Series) -> Estimate:
        if len(values) < FEWEST:
            return Estimate(n=len(values))
        return self.setting.bootstrap.mean(values)

    def transfer(self, trained: str, tested: str, spelling: "Matrix") -> dict[str, Estimate]:
        errors = self.errors(trained, tested)
        errors["spelt"] = spelling.errors(trained, tested)["real"]
        subsets = {"": errors}
        if trained != tested:
            differs = self.names[trained].str.casefold() != self.names[tested].str.casefold()
            subsets["_differing"] = errors[_at(differs, errors)]
        found = {}
        for suffix, own in subsets.items():
            found[f"km{suffix}"] = self.mean(own["real"])
            if self.crossing.pieces[0].controls:
                found[f"control{suffix}"] = self.mean(own["control"])
                found[f"gain{suffix}"] = self.mean(own["control"] - own["real"])
            found[f"lead_over_spelling{suffix}"] = self.mean(own["spelt"] - own["real"])
        return found

    def home(self, code: str, constant: "Matrix") -> dict[str, Estimate]:
        others = [self.own(other) for other in self.study.codes if other != code]
        if not others or "country" not in self.setting.places:
            return {}
        lead = sum(others) / len(others) - self.own(code)
        is_home = _at(self.setting.places["country"].isin(countries_speaking(normal(code))), lead)
        return at_home(lead, is_home, constant.own(code), self.setting.bootstrap)


def at_home(
    lead: pd.Series, is_home: Mask, remoteness: pd.Series, bootstrap: Bootstrap
) -> dict[str, Estimate]:
    """A language's lead at home, beside its lead at other places that are as remote.

    A weak probe errs towards the middle of the places. So a language that is weaker everywhere
    loses least there, and would seem to know a central home.
    """
    home = advantage = Estimate(n=int(is_home.sum()))
    away = Estimate(n=len(lead) - home.n)
    if min(home.n, away.n) >= FEWEST:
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
    """The intercept of the least-squares line."""
    x, y = means["x"], means["y"]
    return y - x * (means["xy"] - x * y) / (means["xx"] - x * x)


@dataclass(frozen=True)
class Contest:
    """Every model on one dataset and split."""

    matrices: dict[str, Matrix]
    codes: list[str]

    @property
    def setting(self) -> Setting:
        return self.matrices["constant"].setting

    @property
    def models(self) -> list[str]:
        return [model for model in self.matrices if model not in BASELINES]

    @property
    def title(self) -> str:
        return f"{self.setting.name}, {self.setting.design.split.title}"

    @property
    def why_unmeasured(self) -> str | None:
        reasons = (piece.record()["why"] for piece in self.matrices["constant"].crossing.pieces)
        return next(filter(None, reasons), None)

    def score(self, model: str, metric: str, trained: str, tested: str = "") -> Estimate:
        return self.scores.get((model, trained, tested or trained, metric), Estimate())

    @cached_property
    def scores(self) -> dict[tuple[str, str, str, str], Estimate]:
        """By model, the language of training, that of testing, and metric."""
        found: dict[tuple[str, str, str, str], Estimate] = {}
        for (model, matrix), trained, tested in product(
            self.matrices.items(), self.codes, self.codes
        ):
            metrics = matrix.transfer(trained, tested, self.matrices["spelling"])
            if trained == tested:
                lead = matrix.own(self.codes[0]) - matrix.own(tested)
                metrics["lead_over_first"] = matrix.mean(lead)
                metrics |= matrix.home(tested, self.matrices["constant"])
            found |= {(model, trained, tested, name): each for name, each in metrics.items()}
        return found


def contests_of(study: Languages) -> list[Contest]:
    found: dict[tuple[str, str], dict[str, Matrix]] = {}
    for crossing in study.crossings:
        key = crossing.dataset, crossing.design.split.name
        found.setdefault(key, {})[crossing.model] = Matrix(crossing, study)
    return [Contest(matrices, study.codes) for matrices in found.values()]


def scores_table(contests: list[Contest]) -> pd.DataFrame:
    rows = []
    for contest in contests:
        dataset, split = contest.setting.name, contest.setting.design.split.name
        for (model, *key), each in contest.scores.items():
            rows.append((model, dataset, split, *key, each.value, each.low, each.high, each.n))
    return pd.DataFrame(rows, columns=[*COLUMNS, "value", "low", "high", "n"])


def _at(mask: pd.Series, examples: pd.DataFrame | pd.Series) -> Mask:
    return mask.to_numpy(bool)[examples.index.get_level_values("place")]
