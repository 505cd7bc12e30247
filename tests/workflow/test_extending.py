"""A user's own tasks, probes and rules, with no fork. The examples are the manual's."""

import base64
import re
import sys
import time

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.neighbors import KNeighborsRegressor
from support.data import planted, towns
from support.project import REPOSITORY, TABLES, Project, heavy, jobs_in

from placeprobe import ConfigError
from placeprobe.config import load_config
from placeprobe.pieces.recipe import plain
from placeprobe.places.dataset import Dataset
from placeprobe.probing.fit import fit_block
from placeprobe.probing.probes.probe import Block
from placeprobe.probing.splits import Split, draw_folds

MANUAL = (REPOSITORY / "docs/extending.md").read_text(encoding="utf-8")
TASK, PROBE, MODULE = re.findall(r"```python\n(.*?)```", MANUAL, re.S)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    project = Project.create(tmp_path_factory.mktemp("own"), strict={"baselines": ["constant"]})
    (project / "my_task.py").write_text(TASK)
    (project / "my_probe.py").write_text(PROBE)
    for example in re.findall(r"```yaml\n(.*?)```", MANUAL, re.S):
        project.configure(**yaml.safe_load(example))
    project.prepare("results/report.html", leaving=["probe"])
    project.run("results/report.html")
    return project


def test_their_scores_are_in_the_tables(finished):
    vectors, degrees = planted(towns()), towns()["latitude"].abs().to_numpy()
    ((train, test),) = draw_folds(np.arange(48), None, 0)
    guesses = KNeighborsRegressor(3).fit(vectors[train], degrees[train]).predict(vectors[test])
    expected = np.abs(guesses - degrees[test]).mean()
    scores = finished.table().query("task == 'equator' and permutation == 0").set_index("probe")
    assert scores.loc["nearest", ["metric", "value"]].tolist() == ["mae", pytest.approx(expected)]

    tables = finished.text()
    assert "| Distance from the equator | nearest | towns.csv |" in tables
    assert "| GPS | nearest | towns.csv |" in tables and "kind neighbours" in tables
    assert f" | {expected:.3f} | " in tables.partition("## Distance from the equator")[2]
    predictions = pd.read_parquet(finished / "results/predictions.parquet")
    found = predictions.query("task == 'equator' and probe == 'nearest'")["predicted_degrees"]
    assert found.tolist() == pytest.approx(guesses)


def test_a_task_meets_the_strict_protocol_too(finished):
    page = finished.text("results/report.html")
    assert "Distance from the equator: towns.csv, countries held out (degrees)" in page
    assert re.search(
        r"equator\? On towns.csv \(random split\), known\.npz scores .* \(constant\)", page
    )


def test_an_edit_reruns_only_that_class(finished, tmp_path):
    project = finished.copy(tmp_path / "project")
    (project / "my_probe.py").write_text(PROBE.replace("self.k", "self.k + 1"))
    jobs = jobs_in(project.run(TABLES, "--dry-run"))
    assert heavy(jobs) == {"probe": 2} and all("neighbours" in piece for _, piece in jobs if piece)


def test_snakemakes_report_holds_the_tables_and_figures(finished):
    finished.run("results/report.html", "--report", "all.html")
    page = finished.text("all.html")
    for name in ("tables.md", "summary.csv", "report.html", "anchors.png", "findings.tex"):
        assert f'"name": "{name}"' in page
    assert base64.b64encode((finished / TABLES).read_bytes()).decode() in page
    output = finished.run(TABLES, "--report", "stale.html", "--config", "controls=1")
    assert "results/tables.md is out of date" in output


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("task_catalog: {a: {kind: 'absent:A'}}", "task_catalog.a.kind: absent:A cannot be imp"),
        ("task_catalog: {a: {kind: 'wrong:Empty'}}", "lacks metric, unit, columns, targets, val"),
        ("task_catalog: {a: {kind: 'wrong:Idle'}}", "must be a subclass of placeprobe.PlaceTask"),
        ("task_catalog: {a: {kind: 'wrong:Clash'}}", "give `columns` as a tuple of names other"),
        ("task_catalog: {a: {column: b}}", "give `number`, `class`, or your own"),
        ("task_catalog: {gps: {kind: 'wrong:Equator'}}", "a built-in task has this name"),
        ("task_catalog: {a: {kind: 'wrong:Equator', b: 1}}", "task_catalog.a.b: unknown key"),
        ("probe_catalog: {a: {kind: 'wrong:Idle'}}", "lacks predict"),
    ],
)
def test_a_mistake_in_a_class(here, monkeypatch, entry, message):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (here / "wrong.py").write_text(
        f"{TASK}\nclass Empty(placeprobe.PlaceTask): title = 'A'\n"
        "class Idle(placeprobe.Probe): pass\nclass Clash(Equator): columns = ('value',)\n"
    )
    (here / "config.yaml").write_text(entry)
    with pytest.raises(ConfigError, match=re.escape(message)):
        load_config()


def fit(task=(), probe=()):
    """The manual's classes, with some members replaced."""
    names = {}
    exec(TASK + PROBE, names)
    task, probe = (
        type(n, (names[n],), dict(m))() for n, m in (("Equator", task), ("Neighbours", probe))
    )
    block = Block(0, [0, 1], task.classifies)
    return fit_block(planted(towns()), Dataset.of(towns()), task, Split(), probe, block)


TWO = {"columns": ("a", "b"), "targets": lambda _, places: places[["latitude", "longitude"]]}


@pytest.mark.parametrize(
    ("task", "probe", "message"),
    [
        (TWO, {"predict": lambda _, x, y, test: np.ones((2, len(test)))}, r"predict.*\(10, 2\)"),
        (TWO, {"predict": lambda _, x, y, test: np.ones(len(test))}, r"Neighbours.predict gave"),
        (TWO | {"targets": lambda _, p: [p["latitude"], p["longitude"]]}, {}, r"\(48, 2\)"),
        (TWO | {"columns": ("a",)}, {}, r"Equator.targets gave an array of shape \(48, 2\)"),
        ({"values": lambda _, truth, guess: 1.0}, {}, r"Equator.values gave .* \(10,\)"),
        ({"values": lambda _, truth, guess: truth[:, 0] * np.nan}, {}, "not finite"),
        ({"classifies": True}, {}, "one column of 0 and 1"),
    ],
)
def test_an_array_of_the_wrong_shape_is_never_scored(task, probe, message):
    with pytest.raises(ConfigError, match=message):
        fit(task, probe)


def test_a_class_may_change_its_arguments_and_give_truth_values():
    def predict(self, train, targets, test):
        guesses = KNeighborsRegressor().fit(train, targets).predict(test)
        train[:], targets[:], test[:] = 0, 0, 0
        return guesses[:, 0]

    assert fit(probe={"predict": predict}).scores.equals(fit().scores)
    hits = fit({"values": lambda _, truth, guess: abs(truth - guess)[:, 0] < 5})
    assert hits.predictions["value"].dtype == float


def test_a_set_among_the_settings_has_one_digest():
    assert plain({"b", "c", "a"}) == ["a", "b", "c"]


def test_a_task_that_fails_is_named_before_any_job(tmp_path):
    project = Project.create(tmp_path, tasks=["a"], task_catalog={"a": {"kind": "own:Equator"}})
    (project / "own.py").write_text(TASK.replace("latitude", "height"))
    output = project.cli("check", ok=False)
    assert output.startswith("placeprobe: tasks: a: Equator fails on towns.csv: KeyError")


def snakemake(project, *arguments, ok=True):
    return project.call_module("snakemake", ["-j1", *arguments], ok)


def test_a_module_uses_the_config_that_it_is_given(tmp_path):
    project = Project.create(tmp_path / "project")
    given = yaml.safe_load(project.text("config.yaml"))
    (project / "config.yaml").write_text(yaml.safe_dump({"geography": given, "models": ["other"]}))
    (project / "Snakefile").write_text(MODULE)
    snakemake(project)
    assert project.text("results/real.csv").splitlines()[1].startswith("known.npz,towns.csv,gps")

    time.sleep(0.01)
    project.with_own_code(tmp_path / "reinstalled")  # No profile applies, and its files are new.
    assert not heavy(jobs_in(snakemake(project, "--dry-run")))

    (project / "Snakefile").write_text(
        MODULE.replace("    config:\n", '    prefix: "a"\n    config:\n')
    )
    assert "`prefix` cannot move results/" in snakemake(project, ok=False)


def test_an_including_snakefile_shares_its_config(tmp_path):
    project = Project.create(tmp_path, colour="red")
    (project / "Snakefile").write_text(
        "import placeprobe\nconfigfile: 'config.yaml'\nconfig['models'] = ['constant']\n"
        f"rule all:\n    input: {TABLES!r}\ninclude: placeprobe.SNAKEFILE\n"
    )
    output = snakemake(project, "--dry-run", "--config", "seeds=[7]")
    fits = [piece for rule, piece in jobs_in(output) if rule == "probe"]
    assert fits == ["constant/towns/gps/lasso-random-seed7-p0"]
    assert "left to your own rules: ['colour']" in output
    output = snakemake(project, "--dry-run", "--config", "seed=7", ok=False)
    assert "the Snakefile's config: seed: unknown key. Did you mean 'seeds'?" in output


def test_the_gpu_profile_wins_over_a_snakefiles_config(here, monkeypatch):
    monkeypatch.setenv("PLACEPROBE_DEVICE", "cuda")
    assert load_config(given={"device": "auto"}).device == "cuda"
    assert load_config(overrides={"device": "cpu"}, given={"device": "auto"}).device == "cpu"


def test_a_class_that_is_edited_while_it_runs_stores_nothing(tmp_path):
    project = Project.create(tmp_path, probes=["own"])
    project.configure(probe_catalog={"own": {"kind": "restless:Neighbours"}})
    edit = "        print('x = 1', file=open(__file__, 'a'), flush=True)\n        return"
    (project / "restless.py").write_text(PROBE.replace("        return", edit))
    assert "probe failed: The code changed during the run" in project.run(TABLES, ok=False)
    assert not project.files("pieces/probes/**/*.*")
