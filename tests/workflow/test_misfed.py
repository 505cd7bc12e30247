"""Pieces that earlier releases made from the wrong tokens get new paths, and no others do."""

import json
import shutil
import sys
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

import pytest
from support.families import FAMILIES, save_family
from support.models import edit_json, real_tokenizer, with_lora
from support.project import Project
from support.scripts import make

from placeprobe import ModelError
from placeprobe.models.fetch import Origin, cached_folder
from placeprobe.pieces.answers import Answers, LanguageModel
from placeprobe.pieces.inputs import FED_AS_TRAINED, Fetch
from placeprobe.pieces.vectors import Embedding
from placeprobe.studies.steer.steps.recipes import States
from placeprobe.vectors.transformer import Transformer
from placeprobe.workflow.migrate import adopt, with_trusted_paths

SCORES = "results/scores.csv"
PLAIN = {"context", "name first", "answers", "states"}


def paths(model):
    """The path of one piece of each kind."""
    source = Transformer(chat_template=bool(model.origin.chat_template))
    speaker, question = LanguageModel(model, source, "cpu", 1), "{name} {answer}"
    steered = LanguageModel(model, Transformer(), "cpu", 1)
    pieces = {
        "context": Embedding(source, model, None, "d", "cpu", ["a"], "In {name}", "mean"),
        "name first": Embedding(source, model, None, "d", "cpu", ["a"], "{name}", "mean"),
        "answers": Answers(speaker, "d", question, ["a"], {"b": ["b"]}, {}),
        "states": States(steered, "d", question, {"b": ["b"]}, {}, ["a"], [0], [0], [0]),
    }
    return {kind: piece.path() for kind, piece in pieces.items()}


def moved(model):
    """The kinds of pieces whose paths are not those of the last release, which knew no verdict."""
    before, now = paths(model), paths(with_trusted_paths(model))
    return {kind for kind in now if now[kind] != before[kind]}


def fetch_as_before(model):
    """Store the last release's record, and leave an unused chat template on the hub as it did."""
    make(model)
    record = model.record()
    del record[FED_AS_TRAINED]
    Path(model.path()).write_text(json.dumps(record))
    model.seal()
    if not (model.origin.local or model.origin.chat_template):
        Path(record["path"], "chat_template.jinja").unlink(missing_ok=True)


def recipe(source, chat=None):
    return Fetch.of(Origin("transformer", source, source[0] == ".", chat_template=chat), [])


@pytest.mark.parametrize(
    ("name", "plain", "in_chat"),
    [
        ("llama", set(), set()),
        ("llama-kin", {"context"}, set()),
        ("qwen", {"name first", "answers", "states"}, {"answers", "states"}),
        ("smollm-instruct", {"name first", "answers", "states"}, {"answers", "states"}),
        ("gemma", set(), None),
        ("gemma-it", {"context"}, set()),
        ("mistral", set(), {"answers"}),
        ("gpt-oss", set(), {"answers"}),
        ("glm", {"answers", "states"}, {"answers", "states"}),
        ("glm-without-start", PLAIN, {"answers", "states"}),
    ],
)
def test_only_the_wrong_pieces_move(hub, tmp_path, monkeypatch, name, plain, in_chat):
    monkeypatch.chdir(tmp_path)
    save_family(FAMILIES[name], tmp_path / "model")
    hub.upload("me/model", tmp_path / "model")
    for chat, expected in [(None, plain), (True, in_chat)][: 1 if in_chat is None else 2]:
        local, remote = recipe("./model", chat), recipe("me/model", chat)
        assert not moved(remote)
        make(remote)
        assert not moved(remote)  # A model that this release fetches keeps its first paths.
        for model in (local, remote):
            fetch_as_before(model)
            assert moved(model) == expected


def test_a_verdict_outlasts_the_files_and_the_record(hub, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_family(FAMILIES["llama-kin"], tmp_path / "model")
    hub.upload("me/model", tmp_path / "model")
    fetch_as_before(model := recipe("me/model"))
    with patch.dict(sys.modules, torch=None, transformers=None):  # Importing either would fail.
        judged = with_trusted_paths(model)
    adopt([judged], move=True)
    assert Path(judged.location(None), "chat_template.jinja").is_file()
    make(judged)
    shutil.rmtree(model.record()["path"])
    assert moved(model) == {"context"}
    Path(model.path()).unlink()
    assert moved(model) == {"context"}


def test_an_adapter_keeps_its_paths_when_its_base_is_downloaded(hub, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_family(FAMILIES["qwen"], tmp_path / "base")
    hub.upload("me/base", tmp_path / "base")
    with_lora(tmp_path / "base", tmp_path / "adapter")
    edit_json(tmp_path / "adapter/adapter_config.json", base_model_name_or_path="me/base")
    model = recipe("./adapter")
    assert not moved(model)
    make(model)
    assert not moved(model)
    fetch_as_before(model)
    assert moved(model) == {"name first", "answers", "states"}


def test_an_offline_job_refuses_a_model_without_its_template(hub, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_family(FAMILIES["llama-kin"], tmp_path / "model")
    hub.upload("me/model", tmp_path / "model")
    fetch_as_before(model := recipe("me/model"))
    hub.stop()
    with pytest.raises(ModelError, match=r"cached copy lacks chat_template\.jinja"):
        with_trusted_paths(model).location(None)


def test_do_lower_case_moves_everything(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_family(FAMILIES["llama"], tmp_path / "model")
    Path("model/sentence_bert_config.json").write_text('{"do_lower_case": true}')
    assert moved(recipe("./model")) == PLAIN


@pytest.mark.parametrize(("saved_by", "expected"), [("4.50.0", PLAIN), ("5.1.0", set())])
def test_so_does_mistrals_wrong_pattern(tmp_path, monkeypatch, saved_by, expected):
    monkeypatch.chdir(tmp_path)
    save_family(FAMILIES["mistral"], folder := tmp_path / "model")
    edit_json(folder / "config.json", transformers_version=saved_by)
    edit_json(folder / "tokenizer.json", model={"vocab": {n: n for n in range(100_001)}})
    assert moved(recipe("./model")) == expected


@pytest.mark.parametrize(
    "source", ["google-bert/bert-base-cased", "FacebookAI/roberta-base", "openai-community/gpt2"]
)
def test_the_classic_models_keep_every_path(tmp_path, monkeypatch, source):
    real_tokenizer(source)
    monkeypatch.chdir(tmp_path)
    model, folder = recipe(source), cached_folder(source, None)
    Path(model.path()).parent.mkdir(parents=True)
    Path(model.path()).write_text(json.dumps({"path": str(folder), "revision": folder.name}))
    model.seal()
    assert not moved(model)


def test_a_run_stores_the_verdict_and_a_dry_run_does_not(hub, tmp_path):
    save_family(FAMILIES["gemma-it"], tmp_path / "model")
    hub.upload("me/model", tmp_path / "model")
    project = Project.create(tmp_path / "project", models=["me/model"])
    before, recipes = project.paths(SCORES), project.ask(SCORES).plan.recipes.values()
    (model,) = (each for each in recipes if isinstance(each, Fetch))
    with chdir(project.folder):
        fetch_as_before(model)
    after = project.paths(SCORES)
    assert len(before & after) == 2 and not project.files("pieces/misfed/*")
    project.run(model.path())
    shutil.rmtree(cached_folder("me/model", None))
    assert project.paths(SCORES) == after
