"""Downloading tables into the user's cache, and verifying their checksums."""

from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from placeprobe.checksums import checksum
from placeprobe.errors import TableError, reason
from placeprobe.text import slug

#: The World table of Gurnee and Tegmark (2023), which has 39,585 places.
WORLD_URL = (
    "https://raw.githubusercontent.com/wesg52/world-models/"
    "a572f162948ee185e9c842eb5fa15e23aad3d218/data/entity_datasets/world_place.csv"
)
WORLD_SHA256 = "b1608f9410b48fe4ca71836d81baa5aa20d34d319cd7f98a725fd8545bdce040"


def is_url(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def is_world_table(location: str) -> bool:
    """Return whether the file is the published World table, judging by its checksum."""
    path = Path(location)
    return path.is_file() and checksum(path) == WORLD_SHA256


def local_file(source: str, sha256: str | None) -> Path:
    """Return the local path of a table, downloading it first if `source` is a URL.

    The file must have the checksum `sha256` if that is given. A URL always needs one.
    """
    if is_url(source):
        return _download(source, str(sha256))
    path = Path(source).expanduser()
    if sha256 and (found := checksum(path)) != sha256:
        raise TableError(
            f"{path} has the SHA-256 {found}, but its entry in `dataset_catalog` expects {sha256}. "
            "Get the expected file, or change the entry's `sha256`."
        )
    return path


def _download(url: str, sha256: str) -> Path:
    import pooch

    # Make the name safe for a path, but keep its suffixes, which show the file's format.
    name = ".".join(map(slug, PurePosixPath(urlsplit(url).path).name.split(".")))
    try:
        return Path(pooch.retrieve(url, sha256, name, pooch.os_cache("placeprobe") / sha256))
    except (OSError, ValueError) as error:  # pooch raises ValueError for a wrong checksum.
        raise TableError(
            f"{url} could not be fetched: {reason(error)}. Check the address, its `sha256` and the "
            "network, or give a copy of the file as the dataset's `source` in `dataset_catalog`."
        ) from None
