"""The edits, fitted to the training places' mean states at one layer."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from placeprobe.arrays import Floats, Ints
from placeprobe.probing.chance import stream
from placeprobe.probing.probes.ridge import Ridge, ridge

#: An edit takes a tested place's number and the state of one of its name's tokens. It returns
#: what is added to that state at strength 1.
Edit = Callable[[int, Floats], Floats]


@dataclass(frozen=True)
class LayerStates:
    """The places' states at one layer: first the tested places, then the training places."""

    states: Floats  # [places, width]
    points: Floats  # [places, 3]
    goals: Ints  # for each tested place, the training place to which it is sent
    seed: int

    @property
    def training(self) -> tuple[Floats, Floats]:
        return self.states[len(self.goals) :].astype(float), self.points[len(self.goals) :]

    @property
    def displacements(self) -> Floats:
        """The vector from each tested place to its goal [tested, 3]."""
        return self.points[self.goals] - self.points[: len(self.goals)]


def edit_of(kind: str, layer: LayerStates) -> Edit | None:
    if kind == "none":
        return None
    if kind == "erase":
        return _erasing(*layer.training)
    shifts = SHIFTS[kind](layer)
    return lambda place, state: shifts[place]


def position_map(states: Floats, points: Floats) -> Floats:
    """Return B [3, width] of the regression of the states h on the positions x: h ≈ μ + xB."""
    return np.linalg.lstsq(points - points.mean(axis=0), states - states.mean(axis=0))[0]


def _along_map(layer: LayerStates) -> Floats:
    return layer.displacements @ position_map(*layer.training)


def _along_permuted_map(layer: LayerStates) -> Floats:
    states, points = layer.training
    shuffled = stream("permuted", layer.seed).permutation(points)
    return layer.displacements @ position_map(states, shuffled)


def _turned_at_random(layer: LayerStates) -> Floats:
    """Return the map's shifts, with their lengths and angles, in three random directions."""
    left, sizes, right = np.linalg.svd(position_map(*layer.training), full_matrices=False)
    axes = np.linalg.qr(stream("rotation", layer.seed).normal(size=right.T.shape))[0]
    return layer.displacements @ (left * sizes) @ axes.T


def _for_the_probe(layer: LayerStates) -> Floats:
    """Return the smallest change that makes the strict ridge probe predict the goal."""
    states, points = layer.training
    mean, spread = states.mean(axis=0), states.std(axis=0)
    steps = np.where(spread > 0, spread, 1)
    asked = np.vstack([mean, mean + np.diag(steps)])  # These inputs reveal the weights.
    read = ridge(states, points[None], asked, Ridge().alphas)[0]
    weights = (read[1:] - read[0]) / steps[:, None]
    now = read[0] + (layer.states[: len(layer.goals)] - mean) @ weights
    return (layer.points[layer.goals] - now) @ np.linalg.pinv(weights)


def _swapped(layer: LayerStates) -> Floats:
    return layer.states[layer.goals] - layer.states[: len(layer.goals)]


def _erasing(states: Floats, points: Floats) -> Edit:
    """Erase the position with LEACE (Belrose et al., 2023).

    The positions are whitened first, since those of a small region would otherwise count as noise.
    """
    import torch
    from concept_erasure import LeaceEraser

    axes, sizes, _ = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    white = axes[:, sizes > 1e-9 * sizes[0]] * len(points) ** 0.5
    eraser = LeaceEraser.fit(torch.from_numpy(states), torch.from_numpy(white), svd_tol=1e-6)
    return lambda place, state: eraser(torch.from_numpy(state.astype(float))).numpy() - state


SHIFTS = {
    "map": _along_map,
    "permuted": _along_permuted_map,
    "random": _turned_at_random,
    "probe": _for_the_probe,
    "swap": _swapped,
}
