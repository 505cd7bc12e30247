"""Run the workflow behind one line of progress, and then show the findings or the failure.

All that Snakemake and its jobs print goes to a temporary log, which is kept if a job fails. Only
placeprobe's own messages are passed on from that log to the screen.
"""

import argparse
import os
import re
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn

from placeprobe.cli.findings import show_findings
from placeprobe.cli.progress import Job, describe_progress, duration, expected_jobs
from placeprobe.workflow.launch import SNAKEMAKE, config_layers, snakemake_arguments
from placeprobe.workflow.plan import Plan
from placeprobe.workflow.snakemake_internals import target_files
from snakemake_logger_plugin_placeprobe import EVENTS

#: The options with which a user asks for Snakemake's own output, or chooses another logger.
WANTS_SNAKEMAKES_OUTPUT = re.compile(
    r"--(verbose|dry-?run|quiet.*|debug|printshellcmds|logger(=.*)?)|-[a-zA-Z]*[nqp][a-zA-Z]*\d*"
)
#: Each of placeprobe's own messages begins with this. Its further lines are indented.
PREFIX = "placeprobe: "
#: How many of Snakemake's last lines are shown when the run fails and no job has failed.
TAIL_LINES = 15
#: Without a terminal, a line of progress is printed for each stage, and after this many seconds.
LONGEST_SILENCE = 600
#: What Snakemake prints about a job that SIGTERM has ended. No log event gives a job's exit status.
JOB_TERMINATED = re.compile(r"SIGTERM|exit status 143")
STOPPED_BY = {signal.SIGINT: "Interrupted", signal.SIGTERM: "Stopped by SIGTERM"}
JOBS_KEPT = "Finished jobs are kept for the next run."


def run_workflow(arguments: list[str], options: argparse.Namespace) -> int:
    """Run Snakemake with these arguments and the command's config. Return its exit status."""
    files, _ = config_layers(options)
    command = snakemake_arguments(arguments, files, options.config)
    if "--verbose" in command:  # The first is placeprobe's. A second one makes Snakemake verbose.
        command.remove("--verbose")
    if any(map(WANTS_SNAKEMAKES_OUTPUT.fullmatch, arguments)):
        os.execv(sys.executable, [*SNAKEMAKE, *command])

    began = time.monotonic()
    descriptor, log_path = tempfile.mkstemp(prefix="placeprobe-", suffix=".log")
    with _redirected(2, descriptor) as screen, Path(log_path).open(errors="replace") as log:
        run = WatchedRun(log, screen)
        status = run.execute(["--logger=placeprobe", *command], descriptor)
    if status and run.plan and not run.stopped_by:
        ending = f"The run stopped. {JOBS_KEPT} Full output: {log_path}"
        print(*run.explain_failure(), ending, sep="\n", file=sys.stderr)
        return status
    Path(log_path).unlink()
    if run.stopped_by:
        print(f"{STOPPED_BY[run.stopped_by]}. {JOBS_KEPT}", file=sys.stderr)
        return 128 + run.stopped_by  # A shell reports a signal in the same way.
    if run.plan:
        took = f"Done in {duration(time.monotonic() - began)}."
        print(took if run.jobs else "Everything is up to date.", file=sys.stderr)
        show_findings(run.targets)
    else:
        sys.stderr.writelines(run.explain_refusal() if status else run.other_lines)
    return status


class WatchedRun:
    """One run of Snakemake in this process, with a thread that reads its log and shows progress."""

    def __init__(self, log: IO[str], screen: IO[str]) -> None:
        self.log = log
        self.console = Console(file=screen, markup=False, highlight=False, emoji=False)
        self.plan: Plan | None = None  # It stays None if Snakemake only lists or draws something.
        self.jobs: dict[int, Job] = {}
        self.targets: list[Path] = []
        self.own_lines: list[str] = []
        self.other_lines: list[str] = []
        self.stopped_by: signal.Signals | None = None
        self.has_ended = threading.Event()

    def execute(self, arguments: list[str], log_descriptor: int) -> int:
        """Run Snakemake to its end, and return its exit status."""
        from snakemake import cli

        def after_planning(plan: Plan) -> None:
            if not self.plan:  # Until now, Snakemake might have printed a listing or a graph.
                cleanup.enter_context(_redirected(1, log_descriptor))
            self.plan, self.targets = plan, target_files(plan.workflow)
            started = {jobid: job for jobid, job in self.jobs.items() if jobid in EVENTS.started}
            self.jobs = started | expected_jobs(plan)

        Plan.watchers.append(after_planning)
        for number in STOPPED_BY:  # Once jobs run, Snakemake's scheduler takes over SIGTERM.
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._stop)
        display, status = threading.Thread(target=self._show_progress, daemon=True), 0
        with ExitStack() as cleanup:
            display.start()
            try:
                cli.main(arguments)
            except SystemExit as exit:
                status = exit.code if isinstance(exit.code, int) else int(bool(exit.code))
            finally:
                sys.stderr.flush()
                self.has_ended.set()
                display.join()
        if self.plan and self.plan.is_terminated:
            self.stopped_by = signal.SIGTERM
        return status

    def explain_refusal(self) -> list[str]:
        """Return the lines of Snakemake's output that say why the run could not start."""
        has_said_why = any(not re.match(f"{PREFIX}warning|  ", line) for line in self.own_lines)
        errors = [f"{error}\n" for error in EVENTS.errors]
        if "No rule to produce" in "".join(errors):
            errors.append("A target is a path such as results/tables.md or results/report.html.\n")
        return errors if errors or has_said_why else self.other_lines

    def explain_failure(self) -> Iterator[str]:
        """Say why each job failed, unless it has said so itself.

        A job cannot say so on screen if it was killed, or if it ran on another machine.
        """
        failed = (EVENTS.started[jobid] for jobid in EVENTS.failed)
        for path, rule in {"".join(job.log[:1]): job.rule_name for job in failed}.items():
            if any(path in line for line in self.own_lines):
                continue
            log = Path(path).read_text("utf-8", "replace") if Path(path).is_file() else ""
            if "Traceback" in log:
                cause = log.strip().rpartition("\n")[2]
            elif any(map(JOB_TERMINATED.search, self.other_lines)):
                cause = "the job was sent SIGTERM."
            else:
                cause = "the job left no message. It may have been killed, or run out of memory."
            yield f"{PREFIX}{rule} failed: {cause}\n  Log: {path}"
        if not EVENTS.failed:
            yield from map(str.rstrip, self.other_lines[-TAIL_LINES:])

    def _stop(self, number: int, frame: object) -> None:
        """Note which signal arrived, and exit. Snakemake cancels its jobs on the way out."""
        self.stopped_by = signal.Signals(number)
        raise SystemExit(1)

    def _show_progress(self) -> None:
        """Keep a bar up to date on a terminal. Anywhere else, print a line now and then."""
        columns = SpinnerColumn(), BarColumn(10), TextColumn("{task.description}", markup=False)
        streams: dict[str, Any] = {"redirect_stdout": False, "redirect_stderr": False}
        bar = Progress(*columns, console=self.console, transient=True, **streams)
        task, printed_at = bar.add_task("Starting", total=None), dict[str, float]()
        with bar if self.console.is_interactive else ExitStack():
            for _ in self._follow_log():
                stage, sentence, share = describe_progress(self.jobs)
                if not stage:
                    continue
                bar.update(task, description=sentence, total=1, completed=share)
                is_due = time.time() > printed_at.get(stage, 0) + LONGEST_SILENCE
                if is_due and not self.console.is_interactive:
                    printed_at[stage] = time.time()
                    self.console.out(sentence)

    def _follow_log(self) -> Iterator[None]:
        """Pass placeprobe's own messages on to the screen, and yield four times a second."""
        unfinished_line, is_own, has_ended = "", False, False
        while not has_ended:
            has_ended = self.has_ended.wait(0.25)
            *lines, unfinished_line = (unfinished_line + self.log.read()).split("\n")
            for line in lines:
                if PREFIX in line:  # The message may follow another job's unfinished line.
                    line = line[line.index(PREFIX) :]
                is_own = PREFIX in line or (is_own and line.startswith("  "))
                if not is_own:
                    self.other_lines.append(f"{line}\n")
                elif not (line.startswith(f"{PREFIX}warning") and line in self.own_lines):
                    self.own_lines.append(line)
                    self.console.out(line)
            yield


@contextmanager
def _redirected(descriptor: int, to: int) -> Iterator[IO[str]]:
    """Redirect a file descriptor of this process and its jobs. Yield the original stream."""
    sys.stdout.flush()
    with os.fdopen(os.dup(descriptor), "w", errors="replace") as original:
        os.dup2(to, descriptor)
        try:
            yield original
        finally:
            sys.stdout.flush()
            os.dup2(original.fileno(), descriptor)
