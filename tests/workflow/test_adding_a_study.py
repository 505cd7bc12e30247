"""The study of docs/architecture.md, built from that page in a user's own folder."""

import re

import pandas as pd
import pytest
from support.data import towns
from support.project import REPOSITORY, Project, heavy, jobs_in

PAGE = (REPOSITORY / "docs/architecture.md").read_text(encoding="utf-8")
FILES = dict(re.findall(r"```python\n# (\S+)\n(.*?)```", PAGE, re.S))
REPORT = "results/hemispheres.md"


def build(project, *arguments, ok=True):
    return project.call_module("snakemake", ["-j1", *(arguments or [REPORT])], ok)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    settings = {"models": ["known.npz"], "datasets": ["towns.csv"]}
    strict = {"splits": ["random"], "baselines": ["spelling"]}
    project = Project.create(tmp_path_factory.mktemp("study"), hemispheres=settings, strict=strict)
    for name, text in (FILES | {"hemispheres/__init__.py": ""}).items():
        project.write(name, text)
    project.call([*project.command()[:3], "-j2", REPORT])  # Each job must import the study itself.
    return project


def test_the_study_is_short():
    assert len(FILES) == 5 and len(PAGE.splitlines()) < 200


def test_its_scores_are_the_means_of_the_strict_protocols_predictions(project):
    assert not heavy(jobs_in(build(project, "results/strict/scores.csv")))  # It shares the fits.
    predictions = pd.read_parquet(project / "results/strict/predictions.parquet")
    is_south = towns()["latitude"][predictions["place"]].to_numpy() < 0
    predictions["hemisphere"] = ["south" if each else "north" for each in is_south]
    expected = predictions.groupby(["model", "hemisphere"])["value"].mean()
    scores = project.table("results/hemispheres/scores.csv").set_index(["model", "hemisphere"])
    assert len(scores) == 4 and scores["value"].to_dict() == pytest.approx(expected.to_dict())
    text = project.text(REPORT)
    assert "known.npz, is significantly better than the strongest baseline (spelling)" in text
    assert "## What was run" in text


def test_an_edit_to_the_study_rebuilds_only_its_report(project):
    assert "Nothing to be done" in build(project)
    script = project / "hemispheres/report.py"
    script.write_text(script.read_text().replace("North and south", "South and north"))
    assert not heavy(jobs_in(build(project)))
    assert project.text(REPORT).startswith("# South and north")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": ["bert"]}, "hemispheres.model: unknown key. Did you mean 'models'?"),
        ({"datasets": ["absent.csv"]}, "hemispheres.datasets: 'absent.csv' is neither a file"),
    ],
)
def test_its_settings_are_checked_like_any_others(project, settings, message):
    project.configure(hemispheres=settings)
    assert message in build(project, ok=False)


def test_a_study_may_not_take_the_name_of_another_key(project):
    (project / "hemispheres").rename(project / "seeds")
    rules = project / "hemispheres.smk"
    rules.write_text(rules.read_text().replace("from hemispheres.", "from seeds."))
    assert "seeds: the config has a key seeds. Rename the package." in build(project, ok=False)
