"""A job's check that the user's files are still those that its path was planned from."""

from pathlib import Path
from typing import Any

from placeprobe.errors import PlaceprobeError
from placeprobe.plan.digests import files_digest
from placeprobe.vectors.fetch import fetch, model_files


def require_unchanged(source: object, planned: object, found: object) -> None:
    if planned != found:
        raise PlaceprobeError(f"{source} changed during the run. Run again to use it as it is now.")


def model_path(record: dict[str, Any]) -> str:
    """Where a fetched model is. One that has left its cache since is fetched again."""
    path, arguments = Path(record["path"]), record["arguments"]
    if arguments["local"]:
        require_unchanged(path, record["content"], files_digest(model_files(path)))
    elif not path.exists():
        return str(fetch(**arguments | {"revision": record["revision"]})["path"])
    return str(path)
