"""After a fault, the next run redoes only what is unfinished and ends with the same scores."""

import os
import shutil
import subprocess

import pytest
from support import require
from support.data import save_vectors, towns
from support.project import TABLES, Project, jobs_in

SCORES = "results/scores.csv"


def create(folder):
    project = Project.create(folder, probes=["ridge"], seeds=[0, 1])
    save_vectors(project / "known.npz", towns(), width=5000)
    return project


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    project = create(tmp_path_factory.mktemp("undisturbed"))
    project.run(SCORES)
    return project.text(SCORES)


def test_kill_9(tmp_path, expected):
    project = create(tmp_path)
    project.prepare(SCORES, leaving=["embed"])
    # While a job runs, and just as one has written half of its files.
    for moment in ("results/logs/vectors/**/*.log", "results/pieces/probes/**/*.parquet"):
        project.kill_at(moment, SCORES)
        assert not (project / SCORES).exists()
        if "logs" in moment:
            shutil.rmtree(project / ".snakemake")
    assert {rule for rule, _ in jobs_in(project.run(SCORES))}.isdisjoint({"embed", "average"})
    assert project.text(SCORES) == expected


def run_with_mount(project, mount, then="true", ok=True):
    namespace = ["unshare", "--mount", *(["--map-root-user"] if os.getuid() else [])]
    trial = [*namespace, "sh", "-c", mount]
    works = shutil.which("unshare") and not subprocess.call(trial, cwd=project.folder)
    require(works, "a private mount namespace, for a small or read-only disk")
    script = f'{mount}; "$@"; status=$?; {then}; exit $status'
    return project.call([*namespace, "sh", "-c", script, "-", *project.command("-j1")], ok=ok)


@pytest.mark.parametrize(
    ("mount", "line"),
    [
        ("mount -t tmpfs -o ro tmpfs results", "results/: Read-only file system. Change its"),
        (
            "mount -t tmpfs -o size=4k tmpfs results && echo full > results/full",
            "results/: No space left on device. Free some space",
        ),
    ],
    ids=["read-only", "full"],
)
def test_results_that_cannot_be_written_get_one_line(tmp_path, mount, line):
    project = create(tmp_path)
    (project / "results").mkdir()
    output = run_with_mount(project, mount, ok=False)
    assert output.splitlines()[-1].startswith(f"placeprobe: {line}")
    assert "Traceback" not in output and not jobs_in(output)


def test_a_full_disk(tmp_path, expected):
    project = create(tmp_path)
    (project / "results").mkdir()
    # The disk holds the stored layers, but not their average too.
    mount = "mount -t tmpfs -o size=1500k tmpfs results"
    output = run_with_mount(project, mount, then="cp -a results saved", ok=False)
    assert (
        "average failed: results/: No space left on device. Free some" in output
        and "Log: results/logs/averages/" in output
    )
    (project / "saved").replace(project / "results")
    assert not list((project / "results/pieces").glob("averages/**/*.*"))
    assert "Traceback" not in output.partition("RuleException")[0]
    assert "embed" not in dict(jobs_in(project.run(SCORES)))
    assert project.text(SCORES) == expected


def test_a_file_that_changes_during_a_run_is_not_used(tmp_path):
    project = create(tmp_path)
    spoil = project / "Snakefile"
    spoil.write_text(
        f"include: {str(project.repository / 'Snakefile')!r}\n"
        "onstart:\n    shell('echo Atlantis,1,2,3,IT >> towns.csv')\n"
    )
    output = project.run(TABLES, "-s", spoil, ok=False)
    assert "towns.csv changed during the run" in output
