import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics.pairwise import haversine_distances

from placeprobe import read_places
from placeprobe.places.dataset import Dataset
from placeprobe.places.sphere import distance_km, points_of, to_degrees, to_points

positions = st.tuples(st.floats(-90, 90), st.floats(-180, 180))


def test_the_built_in_places():
    cities, countries = read_places("geonames-cities"), read_places("geonames-countries")
    assert (len(cities), len(countries)) == (6204, 249)
    assert (countries["population"] > 0).sum() == 245
    assert countries.set_index("country").loc["NA", "name"] == "Namibia"
    assert Dataset.of(cities).borders is None


def test_italys_neighbours():
    dataset = Dataset.of(read_places("geonames-countries"))
    pairs = dataset.places["country"].to_numpy()[dataset.borders]
    neighbours = ["AT", "CH", "FR", "SI", "SM", "VA"]
    assert len(pairs) == 319
    assert set(pairs[(pairs == "IT").any(axis=1)].ravel()) == {"IT", *neighbours}


def test_each_centre_lies_among_its_countrys_cities():
    centres = read_places("geonames-countries").set_index("country")
    cities = read_places("geonames-cities", min_population=15_000).query("country != 'XK'")
    cities["km"] = distance_km(points_of(cities), points_of(centres.loc[cities["country"]]))
    # The farthest are Canada's, in the tundra, and French Polynesia's, at sea.
    assert cities.groupby("country")["km"].min().max() < 1200


@given(positions, positions)
def test_distance_matches_scikit_learns_haversine(a, b):
    expected = 6371 * haversine_distances(np.radians([a]), np.radians([b]))[0, 0]
    first, second = (to_points(latitude=lat, longitude=lon) for lat, lon in (a, b))
    assert distance_km(first, second) == pytest.approx(expected, abs=1e-3)
    assert distance_km(first, to_points(**to_degrees(3 * first))) < 1e-6
