"""What every workflow script does around its work: a log, and a clear word on failure."""

import logging
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from placeprobe.errors import PlaceprobeError, reason

log = logging.getLogger("placeprobe")


@contextmanager
def job(snakemake: Any) -> Iterator[dict[str, Any]]:
    """Give the job's settings. A failure gets one line on screen, and its traceback in the log."""
    path, start = Path(snakemake.log[0]), time.perf_counter()
    try:
        path.write_text("")
        handler = logging.FileHandler(path, encoding="utf-8")
        logging.basicConfig(handlers=[handler], format="%(asctime)s %(message)s")
        logging.captureWarnings(True)
        log.setLevel(logging.INFO)
        log.info("%s: making %s", snakemake.rule, ", ".join(snakemake.output))
        before = time.process_time()
        yield snakemake.params.get("settings", {})
    except Exception as error:
        with suppress(OSError), path.open("a", encoding="utf-8") as file:
            traceback.print_exc(file=file)
        cause = str(error) if isinstance(error, PlaceprobeError) else _unexpected(error)
        print(f"placeprobe: {snakemake.rule} failed: {cause}\n  Log: {path}", file=sys.stderr)
        raise SystemExit(1) from None
    log.info(
        "done in %.1f s; CPU: %.2f s to start, %.2f s to work",
        time.perf_counter() - start,
        before,
        time.process_time() - before,
    )


def versions(*packages: str) -> dict[str, str]:
    """The versions of those of the packages that this job has imported."""
    modules = {"scikit-learn": "sklearn"}
    return {name: version(name) for name in packages if modules.get(name, name) in sys.modules}


def _unexpected(error: Exception) -> str:
    cure = ""
    if isinstance(error, MemoryError):
        cure = " Run fewer jobs at once."
    elif isinstance(error, OSError):
        cure = " If the disk is full, free some (`prune` deletes unused pieces) and run again."
    return f"{type(error).__name__}: {reason(error)}.{cure}"
