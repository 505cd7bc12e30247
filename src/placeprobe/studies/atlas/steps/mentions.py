"""Finding the names of places in a text."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from placeprobe.probing.chance import stream
from placeprobe.toy.corpus import tokenize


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
