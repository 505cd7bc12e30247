"""Runs in progress. Each holds a lock that ends with its process, however that is stopped.

A run lists the files that it works on, so that a second run can be refused, and its recipes, for
its cluster jobs and for `prune`.
"""

import atexit
import os
import pickle
import socket
from collections.abc import Callable
from pathlib import Path
from uuid import uuid4

from filelock import FileLock, Timeout

from placeprobe.errors import PlaceprobeError
from placeprobe.files import STATE, atomic, read_json, write_json
from placeprobe.pieces.recipe import Recipe
from placeprobe.workflow.job import OWN_RUN_VARIABLE, WithImportPaths

RUNS = STATE / "runs"
#: Held while a run starts or looks at the others, so that two never do so at once.
RUNS_LOCK = STATE / "runs.lock"


class LiveRun:
    def __init__(self) -> None:
        self.path = (RUNS / f"{uuid4().hex}.pickle").absolute()
        self.lock = FileLock(self.path.with_suffix(".lock"), thread_local=False)
        with FileLock(RUNS_LOCK):
            self.lock.acquire()
        os.environ["PLACEPROBE_RUN"] = str(self.path)
        os.environ[OWN_RUN_VARIABLE] = self.lock.lock_file
        atexit.register(_forget, self.path)

    def announce(self, recipes: dict[str, Recipe]) -> None:
        """The digests come first, so that a run with other code can read them."""
        with atomic(self.path) as file:
            pickle.dump(set(recipes), file)
            pickle.dump(WithImportPaths(recipes), file)

    def claim(self, reads: set[str], writes: set[str]) -> None:
        """Refuse to go on if a live run writes these files, or reads those that this one writes."""
        with FileLock(RUNS_LOCK):
            for other in filter(_is_alive, _others(self.path)):
                if other.with_suffix(".json").exists():  # Otherwise it is still planning.
                    _require_apart(other, reads, writes)
            process = f"process {os.getpid()} on {socket.gethostname()}"
            claim = {"process": process, "reads": sorted(reads), "writes": sorted(writes)}
            write_json(self.path.with_suffix(".json"), claim)

    def clear_killed_runs(self, remove_locks: Callable[[], None]) -> None:
        """A killed run is forgotten only after its locks have been removed."""
        with FileLock(RUNS_LOCK):
            for other in _others(self.path):
                if not _is_alive(other):
                    remove_locks()
                    _forget(other)


def of_submitter() -> dict[str, Recipe]:
    """The recipes of the run that submitted this job. Without them, it plans for itself."""
    os.environ.pop(OWN_RUN_VARIABLE, None)  # Another machine may not see that the lock is held.
    if not (path := Path(os.environ.get("PLACEPROBE_RUN", ""))).is_file():
        return {}
    with path.open("rb") as file:
        pickle.load(file)
        return dict(pickle.load(file))


def digests_in_use(other_than: Path | None) -> set[str]:
    digests: set[str] = set()
    with FileLock(RUNS_LOCK):
        for other in _others(other_than):
            if _is_alive(other) and other.exists():
                digests |= pickle.loads(other.read_bytes())
    return digests


def _require_apart(other: Path, reads: set[str], writes: set[str]) -> None:
    claim = read_json(other.with_suffix(".json"))
    shared = writes & {*claim["reads"], *claim["writes"]} | reads & set(claim["writes"])
    if shared:
        raise PlaceprobeError(
            f"Another run ({claim['process']}) is working on the same files, such as "
            f"{min(shared, key=len)}. Wait until it ends, or stop it, and then run this again."
        )


def _others(own: Path | None) -> list[Path]:
    runs = (lock.with_suffix(".pickle") for lock in RUNS.absolute().glob("*.lock"))
    return [run for run in runs if run != own]


def _is_alive(run: Path) -> bool:
    try:
        with FileLock(run.with_suffix(".lock"), blocking=False):
            return False
    except Timeout:
        return True


def _forget(run: Path) -> None:
    for suffix in (".pickle", ".json", ".lock"):
        run.with_suffix(suffix).unlink(missing_ok=True)
