"""How far training has moved each layer's vectors."""

from collections.abc import Iterable

import numpy as np

from placeprobe.vectors.average import Shards, average, count_layers, distinct


def drift(
    before: Shards, after: Shards, names: Iterable[str], named: list[str]
) -> dict[str, list[float]]:
    """For each group of names and each layer, the mean length of the move over the vector's own."""
    mentioned = np.isin(distinct(names), named)
    moves: dict[str, list[float]] = {}
    for layer in range(count_layers(before)):
        old, new = average(before, [layer]), average(after, [layer])
        relative = np.linalg.norm(new - old, axis=1) / np.linalg.norm(old, axis=1)
        for group, members in (("mentioned", mentioned), ("unmentioned", ~mentioned)):
            if (known := members & np.isfinite(relative)).any():
                moves.setdefault(group, []).append(float(relative[known].mean()))
    return moves
