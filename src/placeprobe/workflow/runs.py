"""Runs in progress. Each lists its recipes, for its cluster jobs and for `prune`."""

import atexit
import os
import pickle
from pathlib import Path
from uuid import uuid4

from filelock import FileLock, Timeout

from placeprobe.files import STATE, atomic
from placeprobe.pieces.recipe import Recipe
from placeprobe.workflow.job import Parcel

RUNS = STATE / "runs"


class Run:
    """It lasts as long as its process holds the lock."""

    def __init__(self) -> None:
        self.path = (RUNS / f"{uuid4().hex}.pickle").absolute()
        self.lock = FileLock(self.path.with_suffix(".lock"), thread_local=False)
        self.lock.acquire()
        os.environ["PLACEPROBE_RUN"] = str(self.path)
        atexit.register(_forget, self.path)

    def announce(self, recipes: dict[str, Recipe]) -> None:
        """The digests come first, so that a run with other code can read them."""
        with atomic(self.path) as file:
            pickle.dump(set(recipes), file)
            pickle.dump(Parcel(recipes), file)


def of_submitter() -> dict[str, Recipe]:
    """The recipes of the run that submitted this job. Without them, it plans for itself."""
    if not (path := Path(os.environ.get("PLACEPROBE_RUN", ""))).is_file():
        return {}
    with path.open("rb") as file:
        pickle.load(file)
        return dict(pickle.load(file))


def digests_in_use(other_than: Path | None) -> set[str]:
    digests: set[str] = set()
    for path in (path for path in RUNS.absolute().glob("*.pickle") if path != other_than):
        try:
            with FileLock(path.with_suffix(".lock"), blocking=False):
                _forget(path)  # It was killed.
        except Timeout:
            digests |= pickle.loads(path.read_bytes())
    return digests


def _forget(path: Path) -> None:
    path.unlink(missing_ok=True)
    path.with_suffix(".lock").unlink(missing_ok=True)
