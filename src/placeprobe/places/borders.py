"""Which places share a border: pairs of row numbers [pairs, 2], each pair once and sorted."""

import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from placeprobe.arrays import Ints
from placeprobe.errors import TableError
from placeprobe.places import gazetteer
from placeprobe.places.cells import Cell
from placeprobe.places.rows import read_rows
from placeprobe.places.sphere import distance_km, points_of
from placeprobe.text import bare, tidy

HEADER_WORDS = ("name", "place", "country", "neighbo", "from", "source", "first", "border")
ONLY_NEIGHBOURS = "Give two neighbours on each line, and nothing else"
#: Tables of centres differ by less than this, and capitals lie further from them.
CENTRE_KM = 40


def each_country_once(places: pd.DataFrame) -> bool:
    return "country" in places and places["country"].notna().all() and places["country"].is_unique


def are_countries(places: pd.DataFrame) -> bool:
    """Whether the places are the countries themselves, and not one town in each.

    Most must have their country's name or, as in another language, lie at its centre, and
    nearer to that than to a city.
    """
    if not each_country_once(places):
        return False
    facts = gazetteer.country_facts()
    known = places[places["country"].isin(facts.index)]
    named = known["name"].map(gazetteer.country_code) == known["country"]
    return bool(known.empty or named.mean() > 0.5 or lie_at_centres(known))


def lie_at_centres(places: pd.DataFrame) -> bool:
    """Whether most lie at their country's centre, and nearer to that than to a city."""
    facts = gazetteer.country_facts()
    known = places[places["country"].isin(facts.index)]
    if known.empty:
        return False
    points, cities = points_of(known), points_of(gazetteer.cities())
    to_centre = distance_km(points, points_of(facts.loc[known["country"]]))
    to_city = distance_km(points, cities[(points @ cities.T).argmax(axis=1)])
    return bool(np.mean(to_centre < np.minimum(to_city, CENTRE_KM)) > 0.5)


def built_in_borders(places: pd.DataFrame) -> Ints | None:
    if not are_countries(places):
        return None
    rows = {code: row for row, code in enumerate(places["country"])}
    pairs = gazetteer.land_borders()
    return _canonical((rows[a], rows[b]) for a, b in pairs if a in rows and b in rows)


def read_borders(path: Path, places: pd.DataFrame) -> Ints:
    """Each line names two places, or two countries if each has one row. A header may lead.

    A line may name a place twice, as by its code and by its name.
    """
    named = places.groupby("name").indices
    coded = places.groupby("country").indices if each_country_once(places) else {}

    def matches(cell: Cell) -> list[int]:
        text = tidy(str(cell))
        return list(named.get(text, coded.get(gazetteer.country_code(text) or text, [])))

    def fit(cells: list[Cell]) -> int:
        return sum(bool(matches(cell)) for cell in cells)

    pairs: list[tuple[int, int]] = []
    for line, row in read_rows(path, fit):
        cells, where = [cell for cell in row if cell != ""], f"{path}, line {line}"
        if not pairs and not fit(cells):
            if len(cells) > 1 and not _is_header(cells):
                warnings.warn(f"{where}: {cells} names no place; taken as a header.", stacklevel=2)
            continue
        for cell in cells:
            if len(found := matches(cell)) != 1:
                cure = "It must name one" if len(cells) == 2 else ONLY_NEIGHBOURS
                raise TableError(
                    f"{where}: {cell!r} names {len(found) or 'none'} of the places. {cure}."
                )
        ends = list(dict.fromkeys(matches(cell)[0] for cell in cells))
        if len(ends) == 1 and len(cells) == 2:
            raise TableError(f"{where}: {cells[0]!r} cannot border itself. Remove the line.")
        if len(ends) != 2:
            raise TableError(f"{where} names {len(ends)} of the places. {ONLY_NEIGHBOURS}.")
        pairs.append((ends[0], ends[1]))
    if not pairs:
        raise TableError(f"{path} has no pair of the dataset's places. Spell them as it does.")
    return _canonical(pairs)


def _is_header(cells: list[Cell]) -> bool:
    return any(len(text := bare(str(c))) == 1 or text.startswith(HEADER_WORDS) for c in cells)


def _canonical(pairs: Iterable[tuple[int, int]]) -> Ints:
    return np.array(sorted({(min(pair), max(pair)) for pair in pairs}), np.int64).reshape(-1, 2)
