"""The context managers in which every rule's script does its work.

`job` sets up the log and reports a failure. `making` adds the checks for a job that makes a piece,
and `publishing` those for a job that writes public files, such as reports.
"""

import gc
import logging
import os
import pickle
import shutil
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from filelock import FileLock

from placeprobe.checksums import checksums, digest
from placeprobe.errors import PlaceprobeError, VisibleWarning, explain, say
from placeprobe.files import PINNED, STATE
from placeprobe.memory import peak_memory
from placeprobe.pieces import code
from placeprobe.pieces.recipe import Recipe, recipes_in, require_unchanged
from placeprobe.workflow.public_files import publish, publish_text, remove_leftovers
from placeprobe.workflow.stamps import PlannedStudy, Stamp, all_code, main_report

#: This environment variable gives a local job the path of the lock that its run holds.
OWN_RUN_VARIABLE = "PLACEPROBE_RUN_LOCK"

log = logging.getLogger("placeprobe")
_say_once = cache(say)


@dataclass(frozen=True)
class WithImportPaths:
    """A wrapper for pickling a value that may hold instances of the user's own classes.

    Unpickling first extends `sys.path` with this process's folders, and then gives the bare value.
    """

    value: Any

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpack, (sys.path, pickle.dumps(self.value))


def _unpack(folders: list[str], value: bytes) -> Any:
    sys.path += [folder for folder in folders if folder not in sys.path]
    return pickle.loads(value)


@contextmanager
def making(snakemake: Any) -> Iterator[Any]:
    """Surround a job that makes a piece, and give it the piece's recipe.

    Each named input of the rule is the field of that name in the recipe. The inputs are checked
    against their checksums first, and the outputs get theirs when the block ends without an error.
    """
    with job(snakemake):
        recipe = snakemake.params.recipe
        _require_whole(recipe.reads)
        _require_planned_code(recipe)
        yield recipe
        _require_planned_code(recipe)  # Some of the code was not imported until the job ran.
        recipe.seal()


@contextmanager
def publishing(snakemake: Any, watched: Stamp | None = None) -> Iterator[tuple[Any, Any]]:
    """Surround a job that writes public files, and give it its study and paths for drafts.

    The study is the first planned one among the rule's params. There is one draft for each named
    output, and the drafts replace the outputs only when the block ends without an error. `watched`
    comes from `Stamp.watching`, if the job reads other reports that are not among its inputs.
    """
    with job(snakemake), _drafts(snakemake.output) as drafts:
        planned_studies = [each for each in snakemake.params if isinstance(each, PlannedStudy)]
        own, inputs, watched = planned_studies[0], set(snakemake.input), watched or Stamp()
        before, recipes = all_code(), recipes_in([planned.study for planned in planned_studies])
        # The job reads only the study's own pieces. The other inputs are those pieces' ancestors.
        read = {recipe.path(): recipe for recipe in recipes if inputs.issuperset(recipe.files)}
        _require_whole(read.values())
        files = [file for recipe in read.values() for file in recipe.files]
        companions = list(snakemake.input.get("companions", []))
        known = checksums([*files, *companions]) | watched.files
        named = {name: drafts[output] for name, output in snakemake.output.items()}
        yield own.study, SimpleNamespace(**named)
        all_code.cache_clear()
        require_unchanged("placeprobe's code", before, all_code())
        plans = {planned.name: planned.digest for planned in planned_studies}
        publish(drafts, Stamp(plans, before, known, companions, watched.absent, watched.outdated))
        publish_text(PINNED, own.pins.text())
        if main_report(own.public) in drafts:
            remove_leftovers(own)


@contextmanager
def _drafts(outputs: Sequence[str]) -> Iterator[dict[str, Path]]:
    """Yield a temporary path for each output.

    The drafts are laid out like the outputs, so that a report's links to its figures stay right.
    """
    root = STATE / "drafts" / digest(outputs[0])[:12]
    shutil.rmtree(root, ignore_errors=True)  # A killed job may have left its drafts behind.
    try:
        yield {output: root / output for output in outputs}
    finally:
        shutil.rmtree(root, ignore_errors=True)


@contextmanager
def job(snakemake: Any) -> Iterator[None]:
    """Surround any job, and keep its log.

    If the job fails, one line is printed and the traceback goes to the log.
    """
    path, start = Path(snakemake.log[0]), time.perf_counter()
    if lock := os.environ.get(OWN_RUN_VARIABLE):
        threading.Thread(target=_end_with_run, args=[lock], daemon=True).start()
    # Put off full garbage collections, which would spend a second or two on the libraries' objects.
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    try:
        handler = logging.FileHandler(path, "w", encoding="utf-8")
        logging.basicConfig(handlers=[handler], format="%(asctime)s %(message)s", force=True)
        warnings.showwarning = _show_warning
        logging.raiseExceptions = False  # If the disk is full, the job's own error says so.
        log.setLevel(logging.INFO)
        log.info("%s: making %s", snakemake.rule, ", ".join(snakemake.output))
        before = time.process_time()
        yield
    except Exception as error:
        with suppress(OSError), path.open("a", encoding="utf-8") as file:
            traceback.print_exc(file=file)
        say(f"{snakemake.rule} failed: {explain(error)}\n  Log: {path}")
        raise SystemExit(1) from None
    seconds, cpu = time.perf_counter() - start, time.process_time() - before
    log.info("done in %.1f s; CPU: %.2f s to start, %.2f s to work", seconds, before, cpu)
    if peak := peak_memory():
        log.info("memory: %d MB at most, of %s", peak // 1e6, snakemake.resources.get("mem_mb"))
    gc.freeze()  # This spares the full collection at exit.


def _end_with_run(lock: str) -> None:
    """Exit as soon as the run's lock is free, so that no job outlives a run that was killed."""
    FileLock(lock).acquire(poll_interval=0.2)
    os._exit(1)


def _show_warning(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
    """Write every warning to the log, and also print each distinct `VisibleWarning` once."""
    log.warning("%s: %s", category.__name__, message)
    if category is VisibleWarning:
        _say_once(f"warning: {message}")


def _require_whole(recipes: Iterable[Recipe]) -> None:
    for recipe in recipes:
        if damaged := recipe.damaged(again=True):
            raise PlaceprobeError(f"{damaged[0]} is damaged. Run again, and it will be remade.")


def _require_planned_code(recipe: Recipe) -> None:
    """Stop the job if its code has been edited since the run was planned."""
    code.edits.cache_clear()
    code.own_code.cache_clear()
    require_unchanged("The code", recipe.digest, replace(recipe).digest)
