"""The Earth as a sphere. Points are unit vectors, so that no meridian is special."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from placeprobe.arrays import Floats

EARTH_RADIUS_KM = 6371.0
#: Places that span more degrees of longitude count as the world.
WIDEST_REGION = 200


def to_points(*, latitude: ArrayLike, longitude: ArrayLike) -> Floats:
    """Degrees [...] to unit vectors [..., 3]. A latitude past a pole goes on over it."""
    phi, lam = np.radians(np.asarray(latitude, float)), np.radians(np.asarray(longitude, float))
    return np.stack([np.cos(phi) * np.cos(lam), np.cos(phi) * np.sin(lam), np.sin(phi)], axis=-1)


def points_of(places: pd.DataFrame) -> Floats:
    return to_points(latitude=places["latitude"], longitude=places["longitude"])


def to_degrees(points: Floats) -> dict[str, Floats]:
    """The `latitude` and `longitude` that vectors [..., 3] of any length point at."""
    x, y, z = np.moveaxis(points, -1, 0)
    return {
        "latitude": np.degrees(np.arctan2(z, np.hypot(x, y))),
        "longitude": np.degrees(np.arctan2(y, x)),
    }


def distance_km(a: Floats, b: Floats) -> Floats:
    """The great-circle distance between unit vectors [..., 3]."""
    return EARTH_RADIUS_KM * np.arctan2(np.linalg.norm(np.cross(a, b), axis=-1), (a * b).sum(-1))


def longitude_span(longitudes: ArrayLike) -> tuple[float, float]:
    """West and east of the shortest arc that holds them all. East may be beyond 180."""
    ordered = np.sort(np.asarray(longitudes, float))
    gaps = np.diff(ordered, prepend=ordered[-1] - 360)
    west = ordered[gaps.argmax()]
    return float(west), float(west + 360 - gaps.max())


def astride_180(places: pd.DataFrame) -> bool:
    """Whether they are one region, with the 180th meridian running through it."""
    west, east = longitude_span(places["longitude"])
    return east > 180 + 1e-9 and east - west <= WIDEST_REGION
