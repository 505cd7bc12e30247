"""A table's countries, and whether its places lie in them."""

import warnings
from functools import cache

import numpy as np
import pandas as pd

from placeprobe.arrays import Floats, Mask
from placeprobe.errors import TableError
from placeprobe.places import gazetteer, numbers
from placeprobe.places.columns import label
from placeprobe.places.header import cure_for
from placeprobe.places.sphere import EARTH_RADIUS_KM, distance_km, points_of, to_points

#: Natural Earth writes -99 for none. NA is Namibia.
NO_COUNTRY = (numbers.UNKNOWN - {"na"}) | {"-99"}
#: A place is astray if its country's nearest town is this much beyond twice the nearest of all.
SLACK_KM = 300


def codes_of(cells: pd.Series) -> pd.Series:
    """Two-letter codes. A country that the gazetteer lacks stays as it was written."""

    def code(text: str) -> str | None:
        return None if text.lower() in NO_COUNTRY else gazetteer.country_code(text) or text

    return cells.map({cell: code(label(cell) or "") for cell in cells.unique()}).astype("str")


def choose(
    rivals: list[pd.Series], places: pd.DataFrame, certain: bool, source: str
) -> pd.Series | None:
    """The column that holds the countries. Unless their headers are `certain` and they all agree,
    the positions decide."""

    def agree(columns: list[pd.Series]) -> bool:
        return bool(columns) and all(column.equals(columns[0]) for column in columns)

    def fits(codes: pd.Series) -> bool:
        known = codes.isin(_towns()["country"])
        enough = max(0.9 * codes.count(), 1)
        return known.sum() >= enough and (known & ~_astray(places, codes)).sum() >= enough

    columns = [codes_of(cells) for cells in rivals]
    if certain and agree(columns):
        return columns[0]
    if agree(fitting := list(filter(fits, columns))):
        return fitting[0]
    if certain:
        headers = " and ".join(repr(cells.name) for cells in rivals)
        raise TableError(
            f"{source}: the columns {headers} could each be the country. {cure_for('country')}"
        )
    return None


class DoubtfulCountries(UserWarning):
    """Some of a table's countries are unknown, or do not fit its places."""


def check(places: pd.DataFrame, source: str) -> None:
    codes = places["country"]
    _refuse_swapped(places, source)
    if strangers := [code for code in codes.dropna().unique() if not gazetteer.country_code(code)]:
        warnings.warn(
            f"{source}: {len(strangers)} countries are not known by code or name, such as "
            f"{strangers[:5]}. Each counts as a country of its own, with no continent or borders.",
            DoubtfulCountries,
            stacklevel=2,
        )
    if len(far := places[_astray(places, codes)]):
        warnings.warn(
            f"{source}: {len(far):,} of {len(places):,} places lie far from their country, such as "
            f"{far['name'].iloc[0]} ({far.index.name} {far.index[0]}), which is not in "
            f"{gazetteer.country_names(far).iloc[0]}. Correct them or, if that column holds "
            "regions, set `columns: {country: null}`.",
            DoubtfulCountries,
            stacklevel=2,
        )


def _refuse_swapped(places: pd.DataFrame, source: str) -> None:
    """Between 90° W and 90° E a swap keeps every number in range. The countries still show it."""
    facts = gazetteer.country_facts()
    known = places[places["country"].isin(facts.index)]
    if len(known) >= 3:
        centres = points_of(facts.loc[known["country"]])
        as_given = distance_km(points_of(known), centres)
        swapped = distance_km(
            to_points(latitude=known["longitude"], longitude=known["latitude"]), centres
        )
        if np.median(as_given) > 1500 and np.mean(swapped < as_given / 3) > 0.8:
            raise TableError(
                f"{source}: the places lie in their countries only with latitude and longitude "
                "swapped. Swap the two headers, or call a column that holds both lon_lat."
            )


def _astray(places: pd.DataFrame, codes: pd.Series) -> Mask:
    points, towns, astray = points_of(places), _towns(), np.zeros(len(places), bool)
    own = np.zeros(len(places))
    for code, rows in codes.groupby(codes.to_numpy()).indices.items():
        if code in towns.index:
            own[rows] = _nearest_km(points[rows], towns.loc[[code]])
    if (far := own > SLACK_KM).any():
        astray[far] = own[far] > SLACK_KM + 2 * _nearest_km(points[far], towns)
    return astray


def _nearest_km(points: Floats, towns: pd.DataFrame) -> Floats:
    from scipy.spatial import KDTree

    return EARTH_RADIUS_KM * KDTree(points_of(towns)).query(points)[0]


@cache
def _towns() -> pd.DataFrame:
    """With each country's centre, as some have no town."""
    towns = pd.concat([gazetteer.cities(gazetteer.CITY_LISTS[0]), gazetteer.countries()])
    return towns.set_index("country", drop=False).rename_axis(None).sort_index()
