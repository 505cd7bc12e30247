"""What cannot work is stopped before the jobs, or costs only its own cells."""

import sys

import pytest
from support.data import save_vectors, towns
from support.project import Project

from placeprobe.cli.check import check


@pytest.fixture
def project(tmp_path):
    return Project.create(tmp_path / "project")


def refusal(project, capsys, *targets, **overrides):
    with pytest.raises(SystemExit):
        project.ask(*targets, **overrides)
    return capsys.readouterr().err


def test_thin_coverage_costs_only_that_models_cells(project):
    save_vectors(project / "thin.npz", towns().head(1))
    project.configure(
        models=["thin.npz", "known.npz"],
        model_catalog={"thin.npz": {"optional": True}},  # Planning leaves such a file to its job.
        tasks=["gps", "similarity"],
        strict={"baselines": [], "splits": ["random"], "bootstrap": 20},
    )
    assert "is not measured. Too few places" in project.run("results/report.html")
    tables, page = project.text(), project.text("results/report.html")
    assert "| GPS | Lasso | towns.csv | too few places | 0." in tables
    assert "| thin.npz | too few places | too few places | too few places |" in tables
    assert "1 of 48 examples have both a vector and a target" in tables
    assert "| towns.csv | name | name | " + towns()["name"][0] in tables
    assert "Not measured" in page and "How the tables were read" in page
    assert set(project.table()["model"]) == {"known.npz"}
    summary = project.table("results/strict/summary.csv").query("metric == 'km'").set_index("model")
    assert summary["n"][["thin.npz", "known.npz"]].tolist() == [0, 48]


def test_a_small_file_with_next_to_no_name_is_refused(project, capsys):
    save_vectors(project / "known.npz", towns().head(2))
    assert "known.npz has vectors for 2 of the 48 names in towns.csv" in refusal(project, capsys)


def test_sizes_that_cannot_fit_in_memory(project, capsys):
    wide = {"probes": ["mlp"], "probe_catalog": {"mlp": {"hidden_units": 10**10}}}
    assert "hidden_units: 10,000,000,000 needs" in refusal(project, capsys, **wide)
    toy = {
        "experiments": {"wide": {"corpus": "towns.csv", "hidden_units": 10**10}},
        "only": ["wide"],
    }
    assert "hidden_units: 10,000,000,000 needs" in refusal(
        project, capsys, "results/nplm.md", nplm=toy
    )


def test_a_python_that_snakemake_cannot_start(project, capsys, monkeypatch):
    monkeypatch.setattr(sys, "executable", "/My Drive/venv/bin/python")
    assert "its path has a space" in refusal(project, capsys)


def test_check_shows_what_each_field_was_read_from(project, monkeypatch):
    towns().rename(columns={"name": "City"}).to_csv(project / "towns.csv", index=False)
    monkeypatch.chdir(project.folder)
    assert f"    name from the column 'City'; first row: {towns()['name'][0]}" in check(
        project.ask()
    )
