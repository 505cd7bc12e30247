"""What `placeprobe run` prints, and how the page takes in another study."""

import os
import pty
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.data import towns
from support.project import Project

from placeprobe.cli.findings import show_findings
from placeprobe.cli.progress import Job, current_stage, measure

REPORT, LANGUAGES = "results/report.html", "results/languages.md"
FAILING = """
import placeprobe

class Failing(placeprobe.Probe):
    def predict(self, train, targets, test):
        raise RuntimeError("the [bold] probe gave up")
"""


@pytest.fixture
def project(tmp_path):
    return Project.create(tmp_path)


def test_a_few_lines_and_then_the_findings(project):
    project.run("results/scores.csv", "results/places/towns.parquet")
    shown = project.call([sys.executable, "-m", "placeprobe", "run", "-j2"])
    assert len(shown.splitlines()) < 16 and "\x1b" not in shown and "jobid" not in shown
    assert " jobs done, about " in shown and shown.endswith("Open results/tables.md\n")
    assert f"Lasso probe scores {project.table()['value'][0]:,.0f} km" in " ".join(shown.split())
    assert "Everything is up to date." in project.cli("run")
    assert "Job stats" in project.cli("run", "-n", "--config", "controls=3")


def test_a_terminal_gets_one_display_and_a_failure_its_cause(project):
    (project / "mine.py").write_text(FAILING)
    project.configure(probes=["mine"], probe_catalog={"mine": {"kind": "mine:Failing"}})
    project.prepare(leaving=["probe"])
    ours, theirs = pty.openpty()
    environment = project.environment() | {"TERM": "xterm", "TTY_INTERACTIVE": "1"}
    command, shown = [sys.executable, "-m", "placeprobe", "run"], b""
    run = subprocess.Popen(
        command, cwd=project.folder, env=environment, stdout=theirs, stderr=theirs
    )
    os.close(theirs)
    with pytest.raises(OSError), os.fdopen(ours, "rb", 0) as screen:  # That is how a terminal ends.
        while True:
            shown += screen.read(4096)
    assert run.wait() == 1 and b"\x1b[2K" in shown and b"Traceback" not in shown
    assert b"probe failed: RuntimeError: the [bold] probe gave up" in shown
    log = shown.decode().partition("Log: ")[2].split()[0]
    assert "Traceback" in project.text(log)


def test_a_job_that_dies_without_a_message_is_named(project):
    dying = FAILING.replace("raise RuntimeError", "__import__('os')._exit(9); print")
    (project / "mine.py").write_text(dying)
    project.configure(probes=["mine"], probe_catalog={"mine": {"kind": "mine:Failing"}})
    project.prepare(leaving=["probe"])
    shown = project.call([sys.executable, "-m", "placeprobe", "run", "-j1"], ok=False)
    assert "probe failed: the job left no message" in shown and "Log: results/logs/" in shown


def test_a_notice_hides_no_error(project):
    project.prepare()
    project.files("pieces/places/*.parquet")[0].write_bytes(b"")
    typo = project.cli("run", "reprot.html", ok=False)
    assert "No rule to produce reprot.html" in typo and len(typo.splitlines()) < 5


def test_the_configs_targets_and_the_other_studies_on_the_page(project, capsys):
    towns().assign(name_en=towns()["name"]).to_csv(project / "towns.csv", index=False)
    project.configure(
        languages={"models": ["known.npz"], "datasets": ["towns.csv"], "codes": ["en"]},
        strict={"baselines": [], "splits": ["random"], "bootstrap": 20, "paper_tables": False},
        targets=[REPORT, LANGUAGES],
    )
    project.prepare(REPORT, LANGUAGES)
    assert project.cli("run", "-j2").endswith(f"Open {REPORT}, {LANGUAGES}\n")
    assert '<a href="#languages">One map across languages?</a>' in project.text(REPORT)
    assert "Out of date" not in project.text(REPORT)
    assert not project.pending(REPORT, LANGUAGES) and not project.pending(REPORT)

    (project / LANGUAGES).rename(project / "kept.md")
    project.run(REPORT)
    assert "#languages" not in project.text(REPORT) and not project.pending(REPORT)
    assert ("report", "") in project.pending(REPORT, LANGUAGES)
    (project / "kept.md").rename(project / LANGUAGES)
    assert project.pending(REPORT) == [("report", "")]
    project.configure(languages={"models": ["known.npz"], "datasets": ["countries"]})
    project.run(REPORT)
    assert "Out of date: this was made with other settings" in project.text(REPORT)

    with pytest.raises((SystemExit, Exception)):
        project.ask("all", targets=["results/table.md"])
    assert "Did you mean 'results/tables.md'" in capsys.readouterr().err


@given(st.floats(0.2, 5), st.integers(1, 20))
def test_the_time_left_follows_the_pace_so_far(pace, waiting):
    done = [Job("Fitting", 1000, began=1, took=1000 * pace) for _ in range(20)]
    count, share, left = measure([*done, *(Job("Fitting", 1000) for _ in range(waiting))], now=0)
    assert left == pytest.approx(1000 * pace * waiting, rel=0.01)
    assert (count, share) == (20, pytest.approx(20 / (20 + waiting), rel=0.01))


def test_a_short_job_between_the_fits_does_not_change_the_stage():
    fits = [Job("Fitting probes", 9, began=1, took=9), Job("Fitting probes", 9)]
    writing = Job("Writing the results", 5, began=10)
    assert current_stage([*fits, writing]) == "Fitting probes"
    assert current_stage([fits[0], writing]) == "Writing the results"


@pytest.mark.parametrize("stage", ["Reading places", "Writing the results"])
def test_a_job_that_can_run_at_any_time_does_not_name_the_stage(stage):
    assert current_stage([Job("Fitting probes", 1), Job(stage, 5, began=1)]) == ""


def test_the_stage_stays_while_the_jobs_of_two_stages_alternate():
    fits = [Job("Fitting probes", 9, began=1, took=9), Job("Fitting probes", 9)]
    assert current_stage([*fits, Job("Embedding names", 12, began=10)]) == "Fitting probes"


@pytest.mark.parametrize(
    ("model", "cell"),
    [("A constant guess", "6,170 (4,581 to 7,758)"), ("distilbert/distilgpt2", "(4,581 to 7,758)")],
)
def test_no_interval_is_broken_at_80_columns(tmp_path, capsys, monkeypatch, model, cell):
    monkeypatch.setenv("COLUMNS", "80")
    (tmp_path / "bench.md").write_text(
        "| Rank | Model | Parameters | Mean error (km) | Country named |\n"
        "| :-- | :-- | --: | --: | --: |\n"
        f"| 10-11 | {model} | 70.4M | 6,170 (4,581 to 7,758) | 0.31 (0.00 to 0.76) |\n"
    )
    show_findings([tmp_path / "bench.md"])
    table = capsys.readouterr().out.partition("Open ")[0]
    assert model in table and cell in table and "(0.00 to 0.76)" in table
    assert max(map(len, table.splitlines())) <= 80


def test_a_table_that_cannot_fit_is_listed_row_by_row(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    (tmp_path / "wide.md").write_text(
        "| Task | Best model | Verdict |\n| :-- | :-- | :-- |\n"
        "| GPS: countries | \\[b\\]distilbert/distilgpt2 | significantly better than spelling |\n"
    )
    show_findings([tmp_path / "wide.md"])
    assert [line.rstrip() for line in capsys.readouterr().out.strip().splitlines()[:3]] == [
        "GPS: countries",
        "  Best model: [b]distilbert/distilgpt2",
        "  Verdict: significantly better than spelling",
    ]


def test_an_unknown_target_is_answered_with_examples(project):
    assert "such as results/tables.md" in project.cli("run", "report.html", ok=False)


def test_check_starts_in_a_process_that_has_imported_nothing(project):
    """The tests' own process has loaded submodules that a library would not load by itself."""
    assert "Would run:" in project.call([sys.executable, "-m", "placeprobe", "check"])
