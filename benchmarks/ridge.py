"""The strict ridge and the proximity error, against commit 8591569 and other libraries."""

from timing import report, timed  # isort: skip

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

import numpy as np
import release
import scipy.linalg  # noqa: F401 (so that loading it is not timed)
from runs import some_places
from sklearn.linear_model import RidgeCV
from sklearn.preprocessing import StandardScaler

import placeprobe
from placeprobe.arrays import Floats
from placeprobe.places.sphere import distance_km, points_of, to_degrees, to_points
from placeprobe.probing.chance import control_order
from placeprobe.probing.metrics import proximity_error
from placeprobe.probing.probes.ridge import Ridge, ridge
from placeprobe.probing.splits import Split

ALPHAS = Ridge().alphas
#: From training rows, their targets [sets, n, 3] and test rows to predictions [sets, m, 3].
Way = Callable[[Floats, Floats, Floats], Floats]


def with_peer(model: Callable[[], RidgeCV], train: Floats, targets: Floats, test: Floats) -> Floats:
    """All sets in one call, its best case. Each column then gets its own penalty."""
    scaler = StandardScaler().fit(train)
    y = targets.transpose(1, 0, 2).reshape(len(train), -1).astype(np.float32)
    predicted = model().fit(scaler.transform(train), y).predict(scaler.transform(test))
    return predicted.reshape(len(test), len(targets), -1).transpose(1, 0, 2)


def ridges() -> None:
    cities = placeprobe.read_places("geonames-cities")
    vectors, points = placeprobe.embed("char-ngrams", cities["name"]), points_of(cities)
    truth = np.stack([points[control_order(np.ones(len(cities), bool), 0, p)] for p in range(11)])
    folds = Split.strict("random", cities, 5).sides(cities, 0)

    def measure(way: Way, count: int) -> tuple[float, Floats]:
        """Seconds a fold, and each set's mean km."""
        seconds, errors = 0.0, []
        for train, test in folds[:count]:
            spent, guess = timed(partial(way, vectors[train], truth[:, train], vectors[test]))
            errors.append(distance_km(truth[:, test], to_points(**to_degrees(guess))))
            seconds += spent
        return seconds / count, np.hstack(errors).mean(axis=1)

    old = release.module("placeprobe.probing.probes.ridge").ridge
    ways: dict[str, tuple[Way, float]] = {
        release.COMMIT: (partial(old, alphas=ALPHAS), 1e-3),
        "scikit-learn": (partial(with_peer, partial(RidgeCV, ALPHAS, alpha_per_target=True)), 0.02),
    }
    if find_spec("himalaya"):
        from himalaya.ridge import RidgeCV as Himalaya  # It has no leave-one-out, but five folds.

        ways["himalaya"] = (partial(with_peer, partial(Himalaya, ALPHAS, fit_intercept=True)), 0.02)
    else:
        print("Ridge, himalaya: not run. `pip install himalaya` adds it.")
    for name, (way, limit) in ways.items():
        count = 5 if name == release.COMMIT else 1
        (slow, expected), (fast, km) = (
            measure(w, count) for w in (way, partial(ridge, alphas=ALPHAS))
        )
        report(f"Ridge, {name}", slow, fast, "s a fold", np.abs(km / expected - 1).max(), limit)


def proximities() -> None:
    old = release.module("placeprobe.probing.metrics").proximity_error
    for count in (60_000, 196_000):
        points = points_of(some_places(count))
        noise = np.random.default_rng(0).normal(0, 0.4, points.shape)
        guesses = to_points(**to_degrees(points + noise))
        (slow, exact), (fast, found) = (
            timed(partial(way, points, guesses)) for way in (old, proximity_error)
        )
        report(f"Proximity, {count:,} places", slow, fast, "s", abs(found - exact), 0.01)


if __name__ == "__main__":
    ridges()
    proximities()
