"""A run removes or overwrites only what placeprobe wrote, and nobody has changed since."""

import re

import pytest
from support.data import towns
from support.project import Project

from placeprobe.workflow.public_files import publish
from placeprobe.workflow.stamps import Stamp

SCORES, REPORT = "results/scores.csv", "results/report.html"
STRICT = {"baselines": [], "splits": ["random"], "bootstrap": 20}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    project = Project.create(tmp_path_factory.mktemp("finished"), tasks=["gps", "similarity"])
    project.run()
    return project


def public_files(project):
    paths = (path for path in project.files("**/*") if path.is_file() and path.name[0] != ".")
    own = {str(path.relative_to(project / "results")): path for path in paths}
    return {
        name: p.read_bytes() for name, p in own.items() if not re.match("pieces|logs|sta", name)
    }


def test_a_first_run_keeps_the_users_files(tmp_path):
    project = Project.create(tmp_path)
    in_the_way = [
        "scores.csv",
        "tables.md",
        "pinned.yaml",
        "places/towns.parquet",
        "logs/tables.log",
    ]
    beside = ["figures/mine.png", "figures/old/a.png", "similarity.csv", "scores.kept-1.csv"]
    for name in in_the_way + beside:
        project.write(f"results/{name}", f"my {name}")
    output = project.run()

    kept = dict(
        re.findall(r"results/(\S+) is in the way.* It is kept as results/(\S+)\.\n", output)
    )
    assert kept.keys() == set(in_the_way) and kept["scores.csv"] == "scores.kept-2.csv"
    assert kept["places/towns.parquet"] == "places/towns.kept-1.parquet"
    for name in in_the_way + beside:
        assert project.text(f"results/{kept.get(name, name)}") == f"my {name}"
    assert set(project.table()["model"]) == {"known.npz"} and not project.pending()


@pytest.mark.parametrize("name", ["tables.md", "figures/similarity-1.png", "pinned.yaml"])
def test_an_edit_is_kept_and_the_file_is_built_again(project, finished, name):
    path = project.write(f"results/{name}", "edited")
    kept = path.with_name(f"{path.stem}.kept-1{path.suffix}")
    assert f"kept as {kept.relative_to(project.folder)}" in project.run()
    edited = {str(kept.relative_to(project / "results")): b"edited"}
    assert public_files(project) == public_files(finished) | edited


def test_what_an_earlier_config_wrote_goes_unless_it_was_edited(project):
    project.write("results/similarity.csv", "edited")
    project.write("results/figures/similarity-1.pdf", "edited")
    project.configure(tasks=["gps"], controls=1)
    assert project.run().count("was changed after placeprobe wrote it. It is kept as") == 2
    assert public_files(project).keys() == {
        *("tables.md", "scores.csv", "predictions.parquet", "pinned.yaml", "places/towns.parquet"),
        *("similarity.kept-1.csv", "figures/similarity-1.kept-1.pdf"),
    }


def test_a_link_or_a_folder_in_the_way_is_renamed_and_not_written_through(here):
    (here / "results/a.md").mkdir(parents=True)
    (here / "results/figures").write_text("mine")
    (here / "paper.md").write_text("mine")
    (here / "results/b.md").symlink_to(here / "paper.md")
    (here / "drafts/figures").mkdir(parents=True)
    for name in ("a.md", "b.md"):
        (here / "drafts" / name).write_text("new")
    publish({f"results/{path.name}": path for path in (here / "drafts").iterdir()}, Stamp())
    assert (here / "results/a.kept-1.md").is_dir() and (here / "results/b.kept-1.md").is_symlink()
    assert (
        (here / "paper.md").read_text() == (here / "results/figures.kept-1").read_text() == "mine"
    )
    assert (here / "results/a.md").read_text() == (here / "results/b.md").read_text() == "new"


def test_a_report_that_fails_leaves_the_last_one(project, finished, monkeypatch):
    def give_up(comparison):
        project.write("results/figures/meanwhile.png", "mine")
        raise RuntimeError("after the figures were drawn")

    monkeypatch.setattr("placeprobe.studies.paper.tables.coverage", give_up)
    project.configure(note="Other tables.")
    assert "tables failed: RuntimeError" in project.run(ok=False)
    expected = public_files(finished) | {"figures/meanwhile.png": b"mine"}
    assert public_files(project) | {"pinned.yaml": b""} == expected | {"pinned.yaml": b""}


def test_a_run_for_other_files_of_a_study_leaves_its_report(tmp_path):
    """As the preset `world` does, which builds the strict protocol's summary."""
    project = Project.create(tmp_path, strict=STRICT | {"paper_tables": False})
    project.run(REPORT)
    page, figures = project.text(REPORT), project.files("strict/figures/*")
    towns()[:40].to_csv(project / "fewer.csv", index=False)
    output = project.run("results/strict/summary.csv", "--config", "datasets=[fewer.csv]")
    assert project.text(REPORT) == page and project.files("strict/figures/*") == figures
    assert "Out of date, and not among the targets: results/report.html" in output
