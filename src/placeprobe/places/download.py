"""Tables that are fetched by their address and checksum, into the user's cache."""

from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from placeprobe.checksums import checksum
from placeprobe.errors import TableError, reason
from placeprobe.text import slug

#: Gurnee and Tegmark's 39,585 places.
WORLD_URL = (
    "https://raw.githubusercontent.com/wesg52/world-models/"
    "a572f162948ee185e9c842eb5fa15e23aad3d218/data/entity_datasets/world_place.csv"
)
WORLD_SHA256 = "b1608f9410b48fe4ca71836d81baa5aa20d34d319cd7f98a725fd8545bdce040"


def is_url(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def is_world_table(location: str) -> bool:
    """Whether it is the published file, under any name."""
    path = Path(location)
    return path.is_file() and checksum(path) == WORLD_SHA256


def local_file(source: str, sha256: str | None) -> Path:
    """The file itself, or the cache's copy of an address. A download must have the checksum."""
    if is_url(source):
        return _downloaded(source, str(sha256))
    path = Path(source).expanduser()
    if sha256 and (found := checksum(path)) != sha256:
        raise TableError(
            f"{path} has the SHA-256 {found}, and not the {sha256} of its entry. "
            "Get that file, or change the entry's `sha256`."
        )
    return path


def _downloaded(url: str, sha256: str) -> Path:
    import pooch

    # The name keeps its suffixes, which say how to read the file.
    name = ".".join(map(slug, PurePosixPath(urlsplit(url).path).name.split(".")))
    try:
        return Path(pooch.retrieve(url, sha256, name, pooch.os_cache("placeprobe") / sha256))
    except (OSError, ValueError) as error:  # The second is a wrong checksum.
        raise TableError(
            f"{url} could not be fetched: {reason(error)}. Check the address, its `sha256` and the "
            "network, or give a copy of the file as the dataset's `source` in `dataset_catalog`."
        ) from None
