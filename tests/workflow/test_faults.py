"""After a fault, the next run redoes only what is unfinished and ends with the same scores."""

import os
import shutil
import signal
import subprocess
import time
from contextlib import suppress

import psutil
import pytest
from support import require
from support.data import save_vectors, towns
from support.project import TABLES, Project, jobs_in

SCORES = "results/scores.csv"


def create(folder):
    project = Project.create(folder, probes=["ridge"], seeds=[0, 1, 2])
    save_vectors(project / "known.npz", towns(), width=5000)
    return project


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    project = create(tmp_path_factory.mktemp("undisturbed"))
    project.run()
    return project.text(SCORES)


def kill_once(project, pattern, target=TABLES):
    """Start a run, and `kill -9` it and its jobs as soon as a file matches."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    run = psutil.Popen(project.command("-j1", target), env=project.environment(), **quiet)
    while not any(project.folder.glob(pattern)):
        assert run.poll() is None
        time.sleep(0.005)
    run.suspend()
    for process in [*run.children(recursive=True), run]:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(signal.SIGKILL)
    run.wait()


@pytest.mark.parametrize("forget", [False, True], ids=["unlock", "delete .snakemake"])
def test_kill_9(tmp_path, expected, forget):
    project = create(tmp_path)
    # While a job runs, and just as one has written half of its files.
    for moment in ("results/logs/vectors/**/*.log", "results/pieces/probes/**/*.parquet"):
        kill_once(project, moment)
        assert not (project / SCORES).exists()
        shutil.rmtree(project / ".snakemake") if forget else project.run("--unlock")
    assert {rule for rule, _ in jobs_in(project.run())}.isdisjoint({"embed", "average"})
    assert project.text(SCORES) == expected


def test_a_full_disk(tmp_path, expected):
    project = create(tmp_path)
    (project / "results").mkdir()
    namespace = ["unshare", "--mount", *(["--map-root-user"] if os.getuid() else [])]
    mount = "mount -t tmpfs -o size=1500k tmpfs results"
    works = shutil.which("unshare") and not subprocess.call(
        [*namespace, *mount.split()], cwd=tmp_path
    )
    require(works, "a private mount namespace, for a small disk")

    # The disk holds the stored layers, but not their average too.
    script = f'{mount}; "$@"; status=$?; cp -a results saved; exit $status'
    output = project.call([*namespace, "sh", "-c", script, "-", *project.command("-j1")], ok=False)
    assert "average failed: OSError" in output and "Log: results/logs/averages/" in output
    (project / "saved").replace(project / "results")
    assert not list((project / "results/pieces").glob("averages/**/*.*"))
    assert "embed" not in dict(jobs_in(project.run()))
    assert project.text(SCORES) == expected


def test_a_file_that_changes_during_a_run_is_not_used(tmp_path):
    project = create(tmp_path)
    spoil = project / "Snakefile"
    spoil.write_text(
        f"include: {str(project.repository / 'Snakefile')!r}\n"
        "onstart:\n    shell('echo Atlantis,1,2,3,IT >> towns.csv')\n"
    )
    output = project.call([*project.command("-j1", TABLES), "-s", str(spoil)], ok=False)
    assert "towns.csv changed during the run" in output
