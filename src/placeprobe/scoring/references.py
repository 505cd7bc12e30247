"""References: guesses that are told a place's true country, continent or group.

They are not compared with the models. They only show the scale of a score.
"""

from collections import defaultdict

import numpy as np
import pandas as pd

from placeprobe.arrays import Mask
from placeprobe.places import gazetteer
from placeprobe.places.borders import are_countries
from placeprobe.places.sphere import distance_km, points_of, to_degrees, to_points
from placeprobe.probing.scaling import group_means
from placeprobe.probing.splits import groups_of
from placeprobe.probing.tasks.pairs import PairTask
from placeprobe.scoring.condition import Condition


def label(name: str) -> str:
    if name.endswith("-centre"):
        return f"the true {name.removesuffix('-centre')}'s centre"
    is_rule = name == "same-continent"
    return "the rule “same continent”" if is_rule else "the mean of the country's training places"


def references(condition: Condition, seeds: list[int], covered: Mask) -> dict[str, pd.Series]:
    """Score each reference that applies to the condition, on each `covered` example."""
    found: dict[str, dict[int, pd.Series]] = defaultdict(dict)
    places, split = condition.places, condition.design.split
    in_countries = "country" in places and not are_countries(places)
    for seed in seeds:
        if isinstance(condition.task, PairTask):
            found["same-continent"][seed] = _same_continent(condition, seed, covered)
        elif condition.task.locates:
            tested = covered & np.any([test for _, test in split.sides(places, seed)], axis=0)
            if in_countries:
                found["country-mean"][seed] = _country_mean(condition, seed, covered)
                found["country-centre"][seed] = _country_centre(places[tested])
            if split.held_out not in (None, "country"):
                found[f"{split.name}-centre"][seed] = _group_centre(places[tested], split.name)
    joined = {name: pd.concat(each, names=["seed"]) for name, each in found.items() if each}
    return {name: values for name, values in joined.items() if len(values)}


def _same_continent(condition: Condition, seed: int, covered: Mask) -> pd.Series:
    examples = condition.task.examples(condition.dataset, condition.design.split, seed)
    continents = gazetteer.continents_of(condition.places).to_numpy()[examples.rows]
    guesses = (continents[:, :1] == continents[:, 1:]).astype(float)
    index = pd.MultiIndex.from_arrays(examples.rows.T, names=["place", "other"])
    values = pd.Series(condition.task.values(examples.targets, guesses), index)
    return values[((continents != "Unknown") & covered[examples.rows]).all(axis=1)]


def _country_mean(condition: Condition, seed: int, covered: Mask) -> pd.Series:
    """Guess the mean position of the country's training places, where it has any."""
    points, countries = points_of(condition.places), groups_of(condition.places, "country")
    km = np.full(len(points), np.nan)
    for train, test in condition.task.examples(
        condition.dataset, condition.design.split, seed
    ).splits:
        train, test = train & covered, test & covered
        known = test & (countries >= 0) & np.isin(countries, countries[train])
        means = to_points(**to_degrees(group_means(points, countries, train)))
        km[known] = distance_km(points, means)[known]
    return pd.Series(km).rename_axis("place").dropna()


def _country_centre(places: pd.DataFrame) -> pd.Series:
    facts = gazetteer.country_facts()
    known = places[places["country"].isin(facts.index)]
    km = distance_km(points_of(known), points_of(facts.loc[known["country"]]))
    return pd.Series(km, known.index.rename("place"))


def _group_centre(places: pd.DataFrame, column: str) -> pd.Series:
    """Guess the mean position of all the places in the place's group."""
    points, groups = points_of(places), pd.factorize(places[column])[0]
    centres = to_points(**to_degrees(group_means(points, groups, np.ones(len(places), bool))))
    return pd.Series(distance_km(points, centres), places.index.rename("place"))
