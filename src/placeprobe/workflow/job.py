"""What every job does around its work: a log, checks, and a clear word on failure."""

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
from placeprobe.errors import Caution, PlaceprobeError, explain, say
from placeprobe.files import PINNED, STATE
from placeprobe.memory import peak_memory
from placeprobe.pieces import code
from placeprobe.pieces.recipe import Recipe, recipes_in, require_unchanged
from placeprobe.workflow.public_files import publish, publish_text, remove_leftovers
from placeprobe.workflow.stamps import PlannedStudy, Stamp, Watched, all_code, main_report

#: The environment variable that names the lock of the run that started this job on this machine.
OWN_RUN_VARIABLE = "PLACEPROBE_RUN_LOCK"

log = logging.getLogger("placeprobe")
_say_once = cache(say)


@dataclass(frozen=True)
class WithImportPaths:
    """A value for another process, which must first be told where the user's classes are."""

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
        _require_planned_code(recipe)  # Some of the code was imported on the way.
        recipe.seal()


@contextmanager
def publishing(snakemake: Any, watched: Watched | None = None) -> Iterator[tuple[Any, Any]]:
    """A job that writes public files.

    It gets the first planned study among its params, and a path for a draft of each named output.
    The drafts replace the outputs only when the block has ended without an error.
    """
    with job(snakemake), _drafts(snakemake.output) as drafts:
        planned_studies = [each for each in snakemake.params if isinstance(each, PlannedStudy)]
        own, inputs, watched = planned_studies[0], set(snakemake.input), watched or Watched()
        before, recipes = all_code(), recipes_in([planned.study for planned in planned_studies])
        # Its other inputs are pieces that those were made from.
        read = {recipe.path(): recipe for recipe in recipes if inputs.issuperset(recipe.files)}
        _require_whole(read.values())
        files = [file for recipe in read.values() for file in recipe.files]
        companions = list(snakemake.input.get("companions", []))
        known = checksums([*files, *companions]) | watched.present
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
    """They lie as the outputs do, so that a report's links to its figures hold."""
    root = STATE / "drafts" / digest(outputs[0])[:12]
    shutil.rmtree(root, ignore_errors=True)  # A killed job may have left it.
    try:
        yield {output: root / output for output in outputs}
    finally:
        shutil.rmtree(root, ignore_errors=True)


@contextmanager
def job(snakemake: Any) -> Iterator[None]:
    """A failure gets one line on screen, and its traceback in the log."""
    path, start = Path(snakemake.log[0]), time.perf_counter()
    if lock := os.environ.get(OWN_RUN_VARIABLE):
        threading.Thread(target=_end_with_run, args=[lock], daemon=True).start()
    # A job is short, and full collections would scan the libraries' objects for a second or two.
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    try:
        handler = logging.FileHandler(path, "w", encoding="utf-8")
        logging.basicConfig(handlers=[handler], format="%(asctime)s %(message)s", force=True)
        warnings.showwarning = _show_warning
        logging.raiseExceptions = False  # On a full disk the job's own error says enough.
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
    gc.freeze()  # The same holds at its exit.


def _end_with_run(lock: str) -> None:
    """The lock becomes free when the run is killed, and its jobs must not outlive it."""
    FileLock(lock).acquire(poll_interval=0.2)
    os._exit(1)


def _show_warning(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
    log.warning("%s: %s", category.__name__, message)
    if category is Caution:
        _say_once(f"warning: {message}")


def _require_whole(recipes: Iterable[Recipe]) -> None:
    for recipe in recipes:
        if damaged := recipe.damaged(again=True):
            raise PlaceprobeError(f"{damaged[0]} is damaged. Run again, and it will be remade.")


def _require_planned_code(recipe: Recipe) -> None:
    code.edits.cache_clear()
    code.own_code.cache_clear()
    require_unchanged("The code", recipe.digest, replace(recipe).digest)
