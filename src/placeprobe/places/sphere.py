"""Geometry on a spherical Earth. Points are unit vectors, so longitude has no discontinuity."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from placeprobe.arrays import Floats

EARTH_RADIUS_KM = 6371.0
#: Places that span more degrees of longitude than this are treated as worldwide, not as a region.
WIDEST_REGION = 200


def to_points(*, latitude: ArrayLike, longitude: ArrayLike) -> Floats:
    """Convert degrees [...] to unit vectors [..., 3]. A latitude beyond 90° wraps over the pole."""
    phi, lam = np.radians(np.asarray(latitude, float)), np.radians(np.asarray(longitude, float))
    return np.stack([np.cos(phi) * np.cos(lam), np.cos(phi) * np.sin(lam), np.sin(phi)], axis=-1)


def points_of(places: pd.DataFrame) -> Floats:
    """Return the positions of the places as unit vectors [places, 3]."""
    return to_points(latitude=places["latitude"], longitude=places["longitude"])


def to_degrees(points: Floats) -> dict[str, Floats]:
    """Return the `latitude` and `longitude` that vectors [..., 3] of any length point towards."""
    x, y, z = np.moveaxis(points, -1, 0)
    phi, lam = np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)
    return {"latitude": np.degrees(phi), "longitude": np.degrees(lam)}


def projected(vectors: Floats) -> Floats:
    """Return the points on the sphere that vectors [..., 3] of any length point towards."""
    return to_points(**to_degrees(vectors))


def distance_km(a: Floats, b: Floats) -> Floats:
    """Return the great-circle distance between unit vectors [..., 3]."""
    return EARTH_RADIUS_KM * np.arctan2(np.linalg.norm(np.cross(a, b), axis=-1), (a * b).sum(-1))


def longitude_span(longitudes: ArrayLike) -> tuple[float, float]:
    """Return the west and east ends of the shortest arc that contains all the longitudes.

    The east end exceeds 180 if the arc crosses the 180th meridian.
    """
    ordered = np.sort(np.asarray(longitudes, float))
    gaps = np.diff(ordered, prepend=ordered[-1] - 360)
    west = ordered[gaps.argmax()]
    return float(west), float(west + 360 - gaps.max())


def astride_180(places: pd.DataFrame) -> bool:
    """Return whether the places form one region that the 180th meridian runs through."""
    west, east = longitude_span(places["longitude"])
    return east > 180 + 1e-9 and east - west <= WIDEST_REGION
