"""Runs that are interrupted, terminated or killed. Each is a real process with real jobs."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil
import pytest
from support.project import TABLES, Project

#: While the file `wait` exists, a job that fits or shows this task says so, and goes no further.
WAITING = """
import os, pathlib, time
import placeprobe

def wait(step):
    while pathlib.Path("wait").exists() and pathlib.Path("wait").read_text() == step:
        pathlib.Path(f"{os.getpid()}.waits").touch()
        time.sleep(0.05)

class Waiting(placeprobe.PlaceTask):
    title, metric, unit, columns = "North", "mae", "degrees", ("north",)

    @property
    def meaning(self):
        wait("tables")
        return "degrees."

    def targets(self, places):
        return places[["latitude"]]

    def values(self, truth, predicted):
        wait("probe")
        return abs(truth - predicted)[:, 0]
"""


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    project = Project.create(
        tmp_path_factory.mktemp("finished"),
        tasks=["north", "similarity"],
        task_catalog={"north": {"kind": "waiting:Waiting"}},
    )
    project.write("waiting.py", WAITING)
    project.run()
    return project


@pytest.fixture
def project(finished, tmp_path):
    project = finished.copy(tmp_path / "project")
    project.configure(seeds=[1])
    return project


@contextmanager
def waiting_in(project, rule):
    """`placeprobe run` in a session of its own, and the process of its job for that rule."""
    if rule == "tables":
        project.run("results/scores.csv", "results/similarity.csv", "results/places/towns.parquet")
    project.write("wait", rule)
    with subprocess.Popen(
        [sys.executable, "-m", "placeprobe", "run", "-j1"],
        cwd=project.folder,
        env=project.environment(),
        text=True,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        try:
            until(lambda: any(project.folder.glob("*.waits")) or run.poll() is not None)
            assert run.poll() is None, run.stderr.read()
            yield run, psutil.Process(int(next(project.folder.glob("*.waits")).stem))
        finally:
            with suppress(ProcessLookupError):
                os.killpg(run.pid, signal.SIGKILL)
            (project / "wait").unlink(missing_ok=True)


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_ctrl_c_during_the_report_leaves_the_last_tables(project, finished):
    with waiting_in(project, "tables") as (run, _):
        os.killpg(run.pid, signal.SIGINT)
        assert run.stderr.read().endswith("Interrupted. Finished jobs are kept for the next run.\n")
        assert run.wait() == 130
    assert project.text() == finished.text() and project.files("figures/similarity-1.png")
    assert "kept as" not in project.run() and project.text() != finished.text()


def test_a_second_run_is_refused_until_the_first_is_killed_with_its_job(project):
    with waiting_in(project, "probe") as (run, job):
        project.run("prune")  # When it ends, Snakemake removes every run's locks.
        refusal = project.cli("run", ok=False)
        assert refusal.startswith(f"placeprobe: Another run (process {run.pid} on ")
        assert len(refusal.splitlines()) == 1 and not has_ended(job)
        run.kill()
        until(lambda: has_ended(job))
    project.run()
    assert set(project.table()["seed"]) == {1}


def test_the_same_command_works_after_the_terminal_was_closed(project, finished):
    with waiting_in(project, "tables") as (run, _):
        os.killpg(run.pid, signal.SIGHUP)
        run.wait()
    assert list((project / ".snakemake/locks").iterdir()) and project.text() == finished.text()
    project.run(TABLES, "--workflow-profile", "none")  # as with a Snakefile of the user's
    assert project.text() != finished.text()


def test_sigterm_is_named_and_memory_is_not_blamed(project):
    with waiting_in(project, "probe") as (run, _):
        os.killpg(run.pid, signal.SIGTERM)
        said = run.stderr.read()
        assert run.wait() == 143
    assert said.endswith("Stopped by SIGTERM. Finished jobs are kept for the next run.\n")
    assert "memory" not in said and "failed" not in said
