"""Download the word vectors that gensim's downloader lists, into gensim's own cache.

gensim's downloader is not used for this. It rewrites its list of models even for a cached model,
leaves a broken download in TMPDIR, and does not wait for a busy server.
"""

import hashlib
import shutil
from pathlib import Path
from typing import IO, TYPE_CHECKING

from filelock import FileLock

from placeprobe.errors import ModelError, reason

if TYPE_CHECKING:
    from requests import Session

#: The seconds to wait for a server that sends nothing.
TIMEOUT = 60
#: The HTTP statuses of a server that is busy, and how often such a server is asked again.
BUSY, RETRIES = (429, 500, 502, 503, 504), 5


def fetch_from_gensim(name: str) -> str:
    """Return the path of the vectors. If they are cached, nothing is downloaded or written."""
    from gensim import downloader

    path = Path(downloader.BASE_DIR, name, f"{name}.gz")
    if path.is_file():
        return str(path)
    try:
        with FileLock(path.parent.with_name(f"{name}.lock")):
            if not path.is_file():  # Another process may have held the lock to download it.
                _download(name, path.parent)
    except (OSError, ValueError) as error:  # The errors of requests are kinds of OSError.
        raise ModelError(
            f"placeprobe could not download {name!r} into {downloader.BASE_DIR}: {reason(error)}. "
            "Check the name and the network, set GENSIM_DATA_DIR to a folder with room that you "
            "can write to, or give a copy of the file as the model's `source`."
        ) from error
    return str(path)


def _download(name: str, folder: Path) -> None:
    """Download the model's files beside `folder`, and move them into it once they are checked."""
    from gensim import downloader

    draft, address = folder.with_name(f"{name}_tmp"), f"{downloader.DOWNLOAD_BASE_URL}/{name}"
    draft.mkdir(exist_ok=True)  # A download that was killed has left this folder behind.
    try:
        with _patient_session() as session:
            parts = _parts(session, name)
            with (draft / "__init__.py").open("wb") as file:  # gensim's own `load` needs this.
                _append(session, f"{address}/__init__.py", file)
            with (draft / f"{name}.gz").open("wb") as file:
                for part, checksum in parts.items():
                    if _append(session, f"{address}/{part}", file) != checksum:
                        raise ValueError(f"{part} arrived with a wrong checksum")
        folder.mkdir(exist_ok=True)
        for file_name in ("__init__.py", f"{name}.gz"):
            (draft / file_name).replace(folder / file_name)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _patient_session() -> "Session":
    """Return a session that asks a busy server again, after the time that the server names."""
    from requests import Session, adapters

    session = Session()
    retry = adapters.Retry(RETRIES, connect=0, status_forcelist=BUSY, backoff_factor=2)
    for scheme in ("http://", "https://"):
        session.mount(scheme, adapters.HTTPAdapter(max_retries=retry))
    return session


def _parts(session: "Session", name: str) -> dict[str, str]:
    """Return the names of the files that together hold the vectors, each with its MD5 checksum."""
    from gensim import downloader

    response = session.get(downloader.DATA_LIST_URL, timeout=TIMEOUT)
    response.raise_for_status()
    if not (entry := response.json()["models"].get(name)):
        raise ValueError("gensim lists no model of that name")
    if entry["parts"] == 1:
        return {f"{name}.gz": entry["checksum"]}
    return {f"{name}.gz_0{part}": entry[f"checksum-{part}"] for part in range(entry["parts"])}


def _append(session: "Session", url: str, file: IO[bytes]) -> str:
    """Write the content at `url` to the end of the file, and return its MD5 checksum."""
    md5 = hashlib.md5(usedforsecurity=False)
    with session.get(url, stream=True, timeout=TIMEOUT) as response:
        response.raise_for_status()
        for chunk in response.iter_content(1 << 20):
            file.write(chunk)
            md5.update(chunk)
    return md5.hexdigest()
