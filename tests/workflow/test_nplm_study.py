import pytest
from support.data import towns
from support.project import Project, jobs_in

STUDY = "results/nplm.md"


def test_a_users_experiment_runs_alone_and_can_be_probed(tmp_path):
    project = Project.create(tmp_path, nplm={"only": ["tiny"]})
    project.run(STUDY)
    runs = project.table("results/nplm/runs.csv")
    assert list(runs) == ["experiment", "seed", "train_loss", "heldout_loss", "cat_dog", "mat_rug"]
    assert runs.loc[0, ["seed", "train_loss", "cat_dog"]].tolist() == pytest.approx(
        [42, 0.1415, 0.128], abs=0.005
    )
    assert "| 0.1415 (0.1415) |" in project.text(STUDY)

    names = [name for name in towns()["name"] if name.isalpha()]
    (project / "tour.txt").write_text(" then ".join(names * 3), encoding="utf-8")
    mine = {"corpus": "tour.txt", "pairs": [["Rome", "Milan"]], "seeds": [0], "batch_size": 64}
    project.configure(nplm={"only": ["tiny", "mine"], "experiments": {"mine": mine}})
    trained = [piece for rule, piece in jobs_in(project.run(STUDY)) if rule == "nplm_train"]
    assert trained == ["tour/seed0"]
    assert "Rome/Milan" in project.text(STUDY)

    project.configure(models=["results/nplm/vectors/mine-seed0.txt"])
    project.run()
    assert f"| towns.csv | 48 | {len(names)} |" in project.text()
