"""Writing an atlas of true sentences about places, and its control with the names shuffled."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle, islice

import numpy as np
import pandas as pd

from placeprobe.errors import ConfigError
from placeprobe.places import gazetteer
from placeprobe.places.borders import are_countries, built_in_borders
from placeprobe.places.sphere import distance_km, points_of
from placeprobe.probing.chance import stream
from placeprobe.studies.atlas.settings import AtlasText
from placeprobe.text import tidy
from placeprobe.toy.corpus import tokenize

TEMPLATES = {
    "border": [
        "{0} borders {1}.",
        "{0} and {1} share a border.",
        "{0} is a neighbour of {1}.",
        "A land border separates {0} from {1}.",
        "You can cross from {0} into {1}.",
    ],
    "three borders": ["{0}, {1} and {2} share borders.", "{0} borders both {1} and {2}."],
    "country": [
        "{0} is a city in {1}.",
        "{0} lies in {1}.",
        "One of the cities of {1} is {0}.",
        "{1} is home to {0}.",
        "Visitors to {1} may stop in {0}.",
    ],
    "near": [
        "{0} is near {1}.",
        "{0} is not far from {1}.",
        "{0} and {1} are in the same region.",
        "It is a short trip from {0} to {1}.",
    ],
    "compass": [
        "{0} lies {2} of {1}.",
        "{0} is to the {2} of {1}.",
        "Go {2} from {1} to reach {0}.",
        "To the {2} of {1} is {0}.",
    ],
}
DIRECTIONS = ["north", "northeast", "east", "southeast", "south", "southwest", "west", "northwest"]
NEAREST, NEAR_KM = 3, 800

#: A key of TEMPLATES, and what fills it.
Fact = tuple[str, tuple[str, ...]]


@dataclass(frozen=True)
class Corpora:
    real: str
    shuffled: str
    mentioned: list[str]


def make_corpora(datasets: Sequence[pd.DataFrame], text: str | None, writing: AtlasText) -> Corpora:
    """Write an atlas of the datasets' places, or take the user's `text`, and add its control."""
    countries = next(filter(are_countries, datasets), gazetteer.countries())
    towns = [places for places in datasets if not are_countries(places)]
    cities = pd.concat([countries.iloc[:0], *towns], ignore_index=True).drop_duplicates()
    if text is None:
        facts = list(state_facts(*withhold(countries, cities, writing.unmentioned, writing.seed)))
        real = _write(facts, writing.sentences, writing.seed)
    else:
        real = "".join(f"{line}\n" for line in map(tidy, text.splitlines()) if line)
    kinds = dict.fromkeys(cities["name"], "city") | dict.fromkeys(countries["name"], "country")
    mentioned = sorted(set(name_pattern(kinds).findall(real)))
    if not mentioned:
        raise ConfigError(
            "atlas: the text names none of the places. Spell them as the datasets do."
        )
    return Corpora(real, shuffle_names(real, kinds, writing.seed), mentioned)


def withhold(
    countries: pd.DataFrame, cities: pd.DataFrame, share: float, seed: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the countries and cities that the atlas may name.

    A share of the countries is withheld, with their cities. So is any place whose name contains a
    withheld name, because writing Papua New Guinea would also write Guinea.
    """
    codes = stream("unmentioned", seed).permutation(sorted(countries["country"]))
    hidden = set(codes[: round(share * len(codes))])
    places = pd.concat([countries, cities], ignore_index=True)
    gone = places["country"].isin(hidden)
    while True:
        pattern = name_pattern(places["name"][gone])
        more = gone | places["name"].map(pattern.search).notna()
        more |= places["country"].isin(places["country"][: len(countries)][more[: len(countries)]])
        if more.equals(gone):
            kept = places[~gone]
            return kept[kept.index < len(countries)], kept[kept.index >= len(countries)]
        gone = more


def state_facts(countries: pd.DataFrame, cities: pd.DataFrame) -> Iterator[Fact]:
    names, borders = countries["name"].tolist(), built_in_borders(countries)
    pairs = {(a, b) for a, b in (borders.tolist() if borders is not None else [])}
    for a, b in sorted(pairs):
        yield "border", (names[a], names[b])
        yield "border", (names[b], names[a])
        for c in range(b + 1, len(names)):
            if (a, c) in pairs and (b, c) in pairs:
                yield "three borders", (names[a], names[b], names[c])

    country_names = dict(zip(countries["country"], names, strict=True))
    for name, code in zip(cities["name"], cities["country"], strict=True):
        if code in country_names:
            yield "country", (name, country_names[code])
    for name, other, direction, _, _ in _nearest(countries):
        yield "compass", (other, name, direction)
    for name, other, direction, rank, km in _nearest(cities):
        if km <= NEAR_KM:
            yield "near", (name, other)
        if rank == 1:
            yield "compass", (other, name, direction)


def _nearest(places: pd.DataFrame) -> Iterator[tuple[str, str, str, int, float]]:
    """Yield each place's nearest neighbours: both names, the direction, the rank and the km."""
    from scipy.spatial import KDTree

    if len(places) < 2:
        return
    names, points = places["name"].tolist(), points_of(places)
    _, found = KDTree(points).query(points, min(NEAREST + 1, len(places)))
    for row, others in enumerate(found):
        east = np.cross([0, 0, 1], points[row])
        north = np.cross(points[row], east)
        for rank, other in enumerate((o for o in others if names[o] != names[row]), 1):
            bearing = np.arctan2(points[other] @ east, points[other] @ north)
            direction = DIRECTIONS[round(bearing / (np.pi / 4)) % 8]
            km = float(distance_km(points[row], points[other]))
            yield names[row], names[other], direction, rank, km


def _write(facts: list[Fact], sentences: int, seed: int) -> str:
    """State every fact about equally often, in a random order and wording."""
    random, lines = stream("sentences", seed), []
    for row in islice(cycle(random.permutation(len(facts))), sentences):
        kind, fillers = facts[row]
        lines.append(TEMPLATES[kind][random.integers(len(TEMPLATES[kind]))].format(*fillers) + "\n")
    return "".join(lines[row] for row in random.permutation(len(lines)))


def name_pattern(names: Iterable[str]) -> re.Pattern[str]:
    """Return a pattern that matches whole names, preferring the longest."""
    ordered = sorted(set(names), key=lambda name: (-len(name), name))
    return re.compile(rf"(?<!\w)({'|'.join(map(re.escape, ordered)) or '(?!)'})(?!\w)")


def shuffle_names(text: str, kinds: Mapping[str, str], seed: int) -> str:
    """Shuffle the names in the text, cities with cities and countries with countries.

    Every name keeps its count and every sentence its form, but no fact is left.
    """
    parts = name_pattern(kinds).split(text)
    slots = defaultdict(list)
    for slot in range(1, len(parts), 2):
        slots[kinds[parts[slot]]].append(slot)
    shuffled = list(parts)
    for kind, positions in slots.items():
        for slot, source in zip(positions, stream(kind, seed).permutation(positions), strict=True):
            shuffled[slot] = parts[source]
    return "".join(shuffled)


def tokenize_with_names(text: str, names: Iterable[str]) -> list[str]:
    """Split the text into words, keeping each name as one: New York becomes New_York."""
    words = []
    for position, part in enumerate(name_pattern(names).split(text)):
        words += ["_".join(part.split())] if position % 2 else tokenize(part)
    return words
