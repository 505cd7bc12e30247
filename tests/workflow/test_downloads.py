"""Models from a hub on loopback, whose downloads break and whose models change."""

import shutil

import pytest
import yaml
from huggingface_hub import constants, snapshot_download
from support.models import edit_json, save_tiny, with_lora
from support.project import TABLES, Project, heavy, jobs_in

from placeprobe import ModelError, embed
from placeprobe.errors import VisibleWarning
from placeprobe.models.fetch import Origin, fetch
from placeprobe.models.loading import Checkpoint

EVERY_STEP = {"embed": 1, "average": 1, "probe": 1}
SCORES = "results/scores.csv"


def adapter_on(base, name, folder):
    with_lora(base, folder)
    edit_json(folder / "adapter_config.json", base_model_name_or_path=name)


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
    adapter_on(tiny("gpt2"), "me/base", project / "adapter")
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


@pytest.mark.parametrize("says_offline", [False, True])
def test_a_run_without_a_network(hub, tiny, tmp_path, monkeypatch, says_offline):
    """The cache holds only what transformers reads, and only one format of the weights."""
    folder = shutil.copytree(tiny("llama"), tmp_path / "published")
    (folder / "eval_results.json").write_text("{}")
    for name in ("me/plain", "me/base"):
        hub.upload(name, folder)
        snapshot_download(name, ignore_patterns="eval_results.json")
    hub.stop()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", says_offline)
    monkeypatch.setenv("HF_HUB_OFFLINE", str(int(says_offline)))
    models = ["me/plain", "./adapter", str(folder)]
    project = Project.create(tmp_path / "project", models=models, contexts=["In {name}"])
    adapter_on(folder, "me/base", project / "adapter")
    assert "me/plain is read from the cache without eval_results.json" in project.run(SCORES)
    scores = project.table().groupby("model")["value"].agg(list)
    assert scores["me/plain"] == scores[str(folder)] != scores["./adapter"]
    assert not project.pending(SCORES)


@pytest.mark.parametrize(
    ("absent", "named"),
    [("tokenizer_config.json", "tokenizer_config.json"), ("model.safetensors", "the weights")],
)
def test_a_cached_copy_that_would_be_misread_is_refused(hub, tiny, absent, named):
    hub.upload("me/tiny", tiny("llama"))
    snapshot_download("me/tiny", ignore_patterns=absent)
    hub.stop()
    with pytest.raises(ModelError, match=f"cached copy lacks {named}. Run it once"):
        embed("me/tiny", ["Rome"])


def test_a_commit_is_read_from_the_cache_too(hub, tiny, monkeypatch):
    commit = hub.upload("me/tiny", tiny("llama"))
    folder = snapshot_download("me/tiny", revision=commit, ignore_patterns="generation*")
    hub.stop()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.warns(VisibleWarning, match="without generation_config.json"):
        assert fetch(Origin("transformer", "me/tiny", False, commit)).path == folder


def test_a_job_does_not_ask_the_hub_for_an_adapters_base(hub, tiny, tmp_path):
    base = shutil.copytree(tiny("llama"), tmp_path / "base")
    (base / "chat_template.jinja").write_text("{{ messages[0].content }}")
    hub.upload("me/base", base)
    adapter_on(base, "me/base", tmp_path / "adapter")
    files = fetch(Origin("transformer", str(tmp_path / "adapter"), True))
    for listing in tmp_path.glob("hub-cache/*/trees"):  # An older library keeps no such lists.
        shutil.rmtree(listing)
    hub.requests.clear()
    checkpoint = Checkpoint(files.path, base_revision=files.base_revision)
    checkpoint.body()
    assert checkpoint.tokenizer.chat_template and not hub.requests


def test_a_model_that_the_hub_lacks_gets_a_short_cause_and_a_cure(hub):
    with pytest.raises(
        ModelError, match=r"'me/absent' is not a folder.* Check the name"
    ) as refusal:
        embed("me/absent", ["Rome"])
    assert len(str(refusal.value)) < 200
