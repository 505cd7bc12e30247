"""Fitting the strict GPS probe in each language, and testing it in all."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from placeprobe.arrays import Floats, Mask
from placeprobe.places.sphere import points_of
from placeprobe.probing.chance import control_order
from placeprobe.probing.fit import TooFewPlaces
from placeprobe.probing.probes.probe import Block, Fold, Probe
from placeprobe.probing.splits import MIN_PLACES, Split
from placeprobe.probing.tasks.gps_sphere import Sphere


def shared_names(plain: pd.Series, names: Sequence[Sequence[str]]) -> pd.Series:
    """Give one name to all places that share a name in any language, directly or through others.

    A name on both sides of a split would let the probe recall what it should infer.
    """
    groups, found = pd.factorize(plain, sort=True)
    languages = [np.array(each, object) for each in [list(plain), *names]]
    while True:
        before = groups.copy()
        for own in languages:
            lowest = pd.Series(groups).groupby(own).transform("min").to_numpy()
            groups = np.where(own != "", lowest, groups)
        if (groups == before).all():
            return pd.Series(found[groups], plain.index)


def transfer(
    vectors: Floats,
    names: Sequence[Sequence[str]],
    places: pd.DataFrame,
    counted: Mask,
    split: Split,
    probe: Probe,
    block: Block,
) -> Floats:
    """Return the errors in km [2, trained on, tested on, places], from [languages, places, width].

    The first of the two is the probe's error, and the second is its controls' mean. A place that is
    not tested has NaN. A control is trained on shuffled positions and scored on the true ones, so
    it is a fair control for any subset of the places.
    """
    languages, count, width = vectors.shape
    points, all_names = points_of(places), pd.Series(np.concatenate(names))
    rows = np.arange(languages * count).reshape(languages, count)
    km = np.full((2, languages, languages, count), np.nan)
    sides = split.sides(places.assign(name=shared_names(places["name"], names)), block.seed)
    for number, (train, test) in enumerate(sides):
        train, test = train & counted, test & counted
        if not test.any():
            continue
        if train.sum() < MIN_PLACES:
            raise TooFewPlaces(f"A fold has only {train.sum()} places to train on.")
        orders = [control_order(train, block.seed, p) for p in block.permutations]
        targets, truth = points[train][np.stack(orders)], np.tile(points[test], (languages, 1))
        means = vectors[:, train].mean(axis=1, dtype=float, keepdims=True)
        centred = (vectors - means.astype(vectors.dtype)).reshape(-1, width)
        for language, training in enumerate(rows[:, train]):
            x = probe.represent(centred, all_names, training)
            fold = Fold(number, x[training], targets, x[rows[:, test].ravel()])
            (fitted,) = probe.fit([fold], block)
            real, *controls = (Sphere().values(truth, each) for each in fitted.predictions)
            km[0, language][:, test] = real.reshape(languages, -1)
            if controls:
                km[1, language][:, test] = np.mean(controls, axis=0).reshape(languages, -1)
    if np.isfinite(km[0, 0, 0]).sum() < MIN_PLACES:
        raise TooFewPlaces(f"Fewer than {MIN_PLACES} places can be tested.")
    return km
