"""Models from a hub on loopback, whose downloads break and whose models change."""

import shutil

import pytest
import yaml
from support.models import edit_json, save_tiny, with_lora
from support.project import TABLES, Project, heavy, jobs_in

from placeprobe import ModelError, embed

EVERY_STEP = {"embed": 1, "average": 1, "probe": 1}
SCORES = "results/scores.csv"


def test_a_broken_download(hub, tiny, tmp_path):
    commit, hub.broken = hub.upload("me/tiny", tiny("gpt2")), True
    models = ["me/tiny", str(tiny("gpt2"))]
    project = Project.create(tmp_path / "project", models=models, contexts=["In {name}"])
    output = project.run(TABLES, "--keep-going", ok=False)
    assert "fetch failed: 'me/tiny'" in output and "Log: results/logs/models/" in output
    assert not (project / TABLES).exists()

    project.configure(model_catalog={"me/tiny": {"optional": True}})
    assert not heavy(jobs_in(project.run()))
    assert "me/tiny is unavailable" in project.text()

    hub.broken = False
    assert ("try_fetch", "tiny") in project.pending()
    assert heavy(jobs_in(project.run())) == EVERY_STEP
    fetched, local = project.table().groupby("model")["value"].agg(list)
    assert fetched == local and commit in project.text() and "unavailable" not in project.text()
    assert not project.pending()

    (record,) = project.files("pieces/models/tiny.*.json")
    record.unlink()  # The hub may have a newer revision, so no old score may stand under it.
    assert heavy(project.pending()) == EVERY_STEP


def test_a_branch_is_no_promise_of_the_same_files(hub, tiny, tmp_path):
    hub.upload("me/tiny", tiny("gpt2"))
    project = Project.create(tmp_path / "project", models=["me/tiny@main"], contexts=["In {name}"])
    project.run()
    project.files("pieces/models/tiny.*.json")[0].unlink()
    assert heavy(project.pending()) == EVERY_STEP


@pytest.mark.filterwarnings("ignore:fan_in_fan_out")
def test_an_adapter_keeps_the_revision_of_its_base_on_the_hub(hub, tiny, tmp_path):
    first = hub.upload("me/base", tiny("gpt2"))
    project = Project.create(tmp_path / "project", models=["./adapter"], contexts=["In {name}"])
    with_lora(tiny("gpt2"), project / "adapter")
    edit_json(project / "adapter/adapter_config.json", base_model_name_or_path="me/base")
    project.run(SCORES)
    scores, pinned = project.text(SCORES), project.text("results/pinned.yaml")
    assert yaml.safe_load(pinned)["model_catalog"]["./adapter"]["base_revision"] == first

    save_tiny("gpt2", tmp_path / "newer", seed=1)
    second = hub.upload("me/base", tmp_path / "newer")
    project.run(SCORES, "--forcerun", "embed")
    assert project.text(SCORES) == scores

    co_author = project.copy(tmp_path / "co-author")
    shutil.rmtree(co_author / "results")
    (co_author / "config.yaml").write_text(pinned)
    co_author.run(SCORES)
    assert co_author.text(SCORES) == scores
    (co_author / "config.yaml").write_text(pinned.replace(first, second))
    co_author.run(SCORES)

    project.files("pieces/models/adapter.*.json")[0].unlink()
    assert heavy(jobs_in(project.run())) == EVERY_STEP
    assert project.text(SCORES) == co_author.text(SCORES) != scores


def test_a_model_that_the_hub_lacks_gets_a_short_cause_and_a_cure(hub):
    with pytest.raises(
        ModelError, match=r"'me/absent' is not a folder.* Check the name"
    ) as refusal:
        embed("me/absent", ["Rome"])
    assert len(str(refusal.value)) < 200
