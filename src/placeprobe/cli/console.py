"""Running Snakemake behind one display. Its own output goes to a log, which is kept on failure."""

import os
import re
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import dropwhile
from pathlib import Path
from typing import IO

from rich.console import Console

from placeprobe.cli.display import Display
from placeprobe.cli.forecast import duration
from placeprobe.cli.headline import show_results
from placeprobe.cli.progress import Progress
from placeprobe.workflow.plan import Plan

OURS = "placeprobe: "
#: The lines of Snakemake's that are shown where nothing else gives a failure's cause.
TAIL = 15
#: The exit statuses that a shell gives for those signals.
INTERRUPTED, TERMINATED = 128 + signal.SIGINT, 128 + signal.SIGTERM
#: How Snakemake tells of a job that this signal has ended.
JOB_TERMINATED = re.compile(r"SIGTERM|exit status 143")
#: How Snakemake opens the account of an error, as in "LockException:".
IS_ERROR = re.compile(r"\w+(Error|Exception)\b")


def run_quietly(arguments: list[str]) -> int:
    """Give the exit status. It runs in this process, so signals reach it as they would alone."""
    from snakemake import cli
    from snakemake.logging import logger

    progress, began, status = Progress(), time.monotonic(), 0
    handle, name = tempfile.mkstemp(prefix="placeprobe-", suffix=".log")
    with _diverted(2, handle) as screen, Path(name).open(errors="replace") as log:
        display = Display(Console(file=screen))
        follower = _Follower(log, progress, display)
        with ExitStack() as once_running:

            def watch(plan: Plan) -> None:
                if progress.targets is None:  # Until now, a listing or a graph may be printed.
                    once_running.enter_context(_diverted(1, handle))
                    logger.addHandler(progress)
                progress.watch(plan)

            def stop_planning(*_: object) -> None:
                """Once there are jobs, Snakemake's scheduler handles the signal itself."""
                progress.was_stopped_early = True
                raise SystemExit(TERMINATED)

            Plan.watchers.append(watch)
            signal.signal(signal.SIGTERM, stop_planning)
            follower.start()
            try:
                cli.main(arguments)
            except SystemExit as exit:
                status = exit.code if isinstance(exit.code, int) else int(bool(exit.code))
            except KeyboardInterrupt:
                progress.is_interrupted = True
            finally:
                follower.finish()
                display.close()

    if progress.is_terminated or progress.is_interrupted:
        Path(name).unlink()
        cause = "Stopped by SIGTERM" if progress.is_terminated else "Interrupted"
        print(f"{cause}. Finished jobs are kept for the next run.", file=sys.stderr)
        return TERMINATED if progress.is_terminated else INTERRUPTED
    if status and progress.targets is not None:
        _explain(progress, follower, name)
        return status
    Path(name).unlink()
    if progress.targets is None:
        sys.stderr.writelines(follower.why_not_started() if status else follower.others)
    else:
        took = f"Done in {duration(time.monotonic() - began)}."
        print(took if progress.jobs else "Everything is up to date.", file=sys.stderr)
        show_results(progress.targets)
    return status


class _Follower(threading.Thread):
    """Reads the log as it grows, shows placeprobe's own messages, and moves the display on."""

    def __init__(self, log: IO[str], progress: Progress, display: Display) -> None:
        super().__init__(daemon=True)
        self.log, self.progress, self.display = log, progress, display
        self.ours: list[str] = []
        self.others: list[str] = []
        self.rest, self.is_in_message, self.ended = "", False, threading.Event()

    def why_not_started(self) -> list[str]:
        """Snakemake's lines from its error on. With no error, placeprobe may have said why."""
        error = list(dropwhile(lambda line: not IS_ERROR.match(line), self.others))
        has_refused = any(not re.match(f"{OURS}warning|  ", line) for line in self.ours)
        return error if error or has_refused else self.others

    def run(self) -> None:
        while not self.ended.wait(0.25):
            self._read()
            self.display.show(self.progress.standing())

    def finish(self) -> None:
        self.ended.set()
        self.join()
        sys.stderr.flush()
        self._read()

    def _read(self) -> None:
        *lines, self.rest = (self.rest + self.log.read()).split("\n")
        for line in lines:
            if OURS in line:  # It may follow an unfinished line of another job.
                line = line[line.index(OURS) :]
            self.is_in_message = OURS in line or (self.is_in_message and line.startswith("  "))
            if line.startswith(f"{OURS}warning") and line in self.ours:  # once for each reading
                continue
            if self.is_in_message:
                self.ours.append(line)
                self.display.say(line)
            else:
                self.others.append(f"{line}\n")


def _explain(progress: Progress, follower: _Follower, log: str) -> None:
    """A job that fails says why by itself, unless it was killed or ran on another machine."""
    said, lines = "\n".join(follower.ours), []
    for rule, path in dict.fromkeys(progress.failed):
        if path not in said:
            own = Path(path).read_text("utf-8", "replace") if Path(path).is_file() else ""
            cause = own.strip().rpartition("\n")[2]
            if "Traceback" not in own and JOB_TERMINATED.search("".join(follower.others)):
                cause = "it was sent SIGTERM."
            elif "Traceback" not in own:
                cause = "it ended with no message, as when it is killed or runs out of memory."
            lines.append(f"{OURS}{rule} failed: {cause}\n  Log: {path}")
    if not progress.failed:
        lines += [line.rstrip() for line in follower.others[-TAIL:]]
    lines.append(f"The run stopped. Finished jobs are kept for the next. All its output: {log}")
    print("\n".join(lines), file=sys.stderr)


@contextmanager
def _diverted(descriptor: int, to: int) -> Iterator[IO[str]]:
    """For this process and its jobs. It gives the stream as it was."""
    sys.stdout.flush()
    with os.fdopen(os.dup(descriptor), "w", errors="replace") as before:
        os.dup2(to, descriptor)
        try:
            yield before
        finally:
            sys.stdout.flush()
            os.dup2(before.fileno(), descriptor)
