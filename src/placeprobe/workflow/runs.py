"""Keep track of the runs in progress, so that they do not disturb each other.

Each run holds a file lock, which ends with its process however that is stopped. Beside the lock it
lists the files that it works on, so that a second run can be refused. It also lists its recipes
there, for its cluster jobs to make and for `prune` to spare.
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
    """This process's own run. It counts as live from its creation until the process ends."""

    def __init__(self) -> None:
        self.path = (RUNS / f"{uuid4().hex}.pickle").absolute()
        self.lock = FileLock(self.path.with_suffix(".lock"), thread_local=False)
        with FileLock(RUNS_LOCK):
            self.lock.acquire()
        os.environ["PLACEPROBE_RUN"] = str(self.path)
        os.environ[OWN_RUN_VARIABLE] = self.lock.lock_file
        atexit.register(_forget, self.path)

    def announce(self, recipes: dict[str, Recipe]) -> None:
        """Write the list of this run's recipes.

        The digests are pickled first and separately, so that even a run whose code cannot unpickle
        the recipes can read them.
        """
        with atomic(self.path) as file:
            pickle.dump(set(recipes), file)
            pickle.dump(WithImportPaths(recipes), file)

    def claim(self, reads: set[str], writes: set[str], remove_locks: Callable[[], None]) -> None:
        """Record the files that this run uses, and clean up after any run that was killed.

        It is an error if another live run writes one of these files, or reads one that this run
        writes. `remove_locks` must remove Snakemake's locks, which a killed run leaves behind.
        """
        with FileLock(RUNS_LOCK):
            for other in filter(_is_alive, _others(self.path)):
                if other.with_suffix(".json").exists():  # Otherwise it is still planning.
                    _require_apart(other, reads, writes)
            process = f"process {os.getpid()} on {socket.gethostname()}"
            claim = {"process": process, "reads": sorted(reads), "writes": sorted(writes)}
            write_json(self.path.with_suffix(".json"), claim)
            for other in _others(self.path):
                if not _is_alive(other):
                    remove_locks()
                    _forget(other)  # This comes second, in case this run is killed too.


def recipes_of_submitter() -> dict[str, Recipe]:
    """Read the recipes of the run that submitted this cluster job.

    If they cannot be found, return none. The job then plans its study itself.
    """
    os.environ.pop(OWN_RUN_VARIABLE, None)  # Another machine may not see that the lock is held.
    if not (path := Path(os.environ.get("PLACEPROBE_RUN", ""))).is_file():
        return {}
    with path.open("rb") as file:
        pickle.load(file)
        return dict(pickle.load(file))


def digests_in_use(other_than: Path | None) -> set[str]:
    """Return the digests of the pieces that other live runs have planned."""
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
