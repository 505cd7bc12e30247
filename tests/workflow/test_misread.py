"""Format version 1 got some models' vectors wrong. Those are made again, and no others."""

import bz2
import json
import shutil
from contextlib import chdir
from pathlib import Path

import pytest
import torch
from support.data import towns
from support.models import edit_json, rewrite_weights, save_tiny, with_lora
from support.project import Project, heavy, jobs_in
from support.scripts import make

from placeprobe.pieces.inputs import FED_AS_TRAINED, Fetch
from placeprobe.workflow.migrate import version1_digest, version1_settings

SCORES = "results/scores.csv"


def model_piece(project):
    recipes = project.ask(SCORES).plan.recipes.values()
    return next(recipe for recipe in recipes if isinstance(recipe, Fetch))


def fetch_as_before(project, piece, version, is_carried_over=True):
    """Store the model's record with the keys that this format version wrote."""
    with chdir(project.folder):
        make(piece)
        record, path = piece.record(), Path(piece.path())
        del record["base_revision"], record["is_dequantised"], record[FED_AS_TRAINED]
        if version == 1:
            del record["narrows"]
            record |= version1_settings(piece)
        path.write_text(json.dumps(record))
        piece.seal()
        if not is_carried_over:
            path.rename(path.with_name(f"old.{version1_digest(piece)}.json"))
            Path(piece.path(".sha256")).unlink()


def with_dropout(folder):
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    edit_json(folder / "tokenizer.json", model=tokenizer["model"] | {"dropout": 0.5})


def quantised(folder):
    edit_json(folder / "config.json", quantization_config={"quant_method": "mine"})


def with_more_blocks(folder):
    edit_json(folder / "config.json", num_hidden_layers=3)


def with_more_weights(folder):
    scale = {"model.layers.0.mlp.up_proj.weight_scale": torch.ones(1)}
    rewrite_weights(folder / "model.safetensors", lambda weights: weights | scale)


def with_own_code(folder):
    edit_json(folder / "config.json", auto_map={"AutoModel": "own.Model"})


def with_adapter(folder):
    with_lora(folder, folder)
    edit_json(folder / "adapter_config.json", base_model_name_or_path=None)


def recurrent(folder):
    save_tiny("mamba", folder)


def sound(folder):
    pass


@pytest.mark.parametrize(
    ("model", "change", "is_wrong"),
    [
        ("./model", with_dropout, True),
        ("./model", quantised, True),
        ("./model", with_more_blocks, True),
        ("./model", with_more_weights, True),
        ("./model", with_own_code, False),
        ("./model", sound, False),
        ("me/model", with_own_code, True),
        ("me/model", with_adapter, True),
        ("me/model", recurrent, True),
        ("me/model", sound, False),
    ],
)
def test_a_model_is_told_by_its_files(hub, tiny, tmp_path, model, change, is_wrong):
    catalog = {model: {"trust_remote_code": False}}
    project = Project.create(tmp_path / "project", models=[model], model_catalog=catalog)
    change(shutil.copytree(tiny("llama"), project / "model"))
    hub.upload("me/model", project / "model")
    before, piece = project.paths(SCORES), model_piece(project)
    fetch_as_before(project, piece, version=2)
    assert project.paths(SCORES) == before
    for is_carried_over in (True, False):
        fetch_as_before(project, piece, 1, is_carried_over)
        assert len(project.paths(SCORES) & before) == (1 if is_wrong else len(before))


@pytest.mark.parametrize(
    ("model", "method"),
    [("./model", "mxfp4"), ("me/model", "fp8"), ("./adapter", "fp8"), ("./model", "gptq")],
)
def test_weights_that_may_have_run_quantised(hub, tiny, tmp_path, model, method):
    project = Project.create(tmp_path / "project", models=[model])
    with_lora(folder := shutil.copytree(tiny("llama"), project / "model"), project / "adapter")
    edit_json(folder / "config.json", quantization_config={"quant_method": method})
    hub.upload("me/model", folder)
    before, piece = project.paths(SCORES), model_piece(project)
    with chdir(project.folder):
        make(piece)
    assert project.paths(SCORES) == before
    fetch_as_before(project, piece, version=2)
    assert len(project.paths(SCORES) & before) == (len(before) if method == "gptq" else 1)


def test_a_plain_run_remakes_them_once_and_prune_removes_the_wrong_ones(tmp_path):
    project = Project.create(tmp_path, models=["words.txt.bz2"])
    lines = (
        f"{p.name.replace(' ', '_')} {p.latitude} {p.longitude}\n" for p in towns().itertuples()
    )
    (project / "words.txt.bz2").write_bytes(bz2.compress("".join(lines).encode()))
    project.run(SCORES)
    (wrong,) = project.files("pieces/vectors/**/*.npy")
    fetch_as_before(project, model_piece(project), version=1)
    assert heavy(jobs_in(project.run(SCORES))) == {"embed": 1, "average": 1, "probe": 1}
    project.run("prune")
    assert not wrong.exists() and not project.pending(SCORES)


def test_an_adapters_pieces_stay_while_its_base_can_have_had_only_one_revision(hub, tiny, tmp_path):
    hub.upload("me/base", tiny("llama"))
    project = Project.create(tmp_path / "project", models=["./adapter"])
    with_lora(tiny("llama"), project / "adapter")
    edit_json(project / "adapter/adapter_config.json", base_model_name_or_path="me/base")
    before = project.paths(SCORES)
    fetch_as_before(project, model_piece(project), version=2)
    assert project.paths(SCORES) == before

    save_tiny("llama", tmp_path / "newer", seed=1)
    hub.upload("me/base", tmp_path / "newer")
    fetch_as_before(project, model_piece(project), version=2)
    assert len(project.paths(SCORES) & before) == 1
