"""Sentence embedders give the vectors that sentence-transformers gives."""

import json
import shutil

import numpy as np
import pytest
import torch
from huggingface_hub import constants, snapshot_download
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from support.data import towns
from support.embedders import STATIC_LAYOUTS, save_embedder, save_static
from support.models import edit_json, real_tokenizer, rewrite_weights

from placeprobe import PlaceprobeError, ask, embed, evaluate
from placeprobe.config.models import ModelEntry, resolve_model
from placeprobe.pieces.inputs import Fetch

NAMES = ["Rome", "San José", "Ho Chi Minh City", "Rome", "Ouagadougou"]


@pytest.fixture(scope="module")
def saved(tiny, tmp_path_factory):
    return save_embedder(tiny("bert"), tmp_path_factory.mktemp("embedder"))


@pytest.fixture
def folder(saved, tmp_path):
    return shutil.copytree(saved, tmp_path / "embedder")


def own_output(source, texts=NAMES):
    return SentenceTransformer(str(source), device="cpu").encode(texts)


def assert_same(found, expected):
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-5)


@pytest.mark.parametrize("name", ["sentence-transformers/all-MiniLM-L6-v2", "intfloat/e5-small-v2"])
def test_published_embedders_give_their_own_output(name):
    real_tokenizer(name)
    assert_same(embed(name, NAMES, kind="sentence", device="cpu"), own_output(name))


def test_an_unknown_token_is_reported():
    real_tokenizer(name := "sentence-transformers/all-MiniLM-L6-v2")
    with pytest.warns(UserWarning, match="unknown token in 1 of 2 names"):
        embed(name, ["Rome", "ᏣᎳᎩ"], kind="sentence")


def test_pooling_dense_layers_prompt_and_lower_casing_all_apply(saved):
    vectors = embed(saved, NAMES, kind="sentence")
    assert_same(vectors, own_output(saved))
    assert_same(vectors, embed(saved, [name.upper() for name in NAMES], kind="sentence"))
    assert vectors.shape == (5, 6) and embed(saved, NAMES).shape == (5, 16)


def test_contexts_are_averaged(saved):
    contexts = ["{name} is a city", "near {name}"]
    each = [own_output(saved, [context.format(name=n) for n in NAMES]) for context in contexts]
    assert_same(embed(saved, NAMES, contexts, kind="sentence"), np.mean(each, axis=0))


@pytest.mark.parametrize("layout", STATIC_LAYOUTS)
def test_static_checkpoints_need_no_kind(layout, tiny, tmp_path, hub):
    expected = save_static(layout, tiny("bert"), tmp_path / "static")(NAMES)
    hub.upload("someone/static", tmp_path / "static")
    assert_same(embed(tmp_path / "static", NAMES), expected)
    assert_same(embed("someone/static", NAMES), expected)
    assert resolve_model("someone/static", {}).source.kind == "sentence"


def test_the_makers_static_checkpoints_are_known_by_their_ids():
    for name in ("minishlab/potion-base-8M", "sentence-transformers/static-retrieval-mrl-en-v1"):
        assert resolve_model(name, {}).source.kind == "sentence"


def test_every_module_is_downloaded_and_then_loads_offline(tiny, tmp_path, hub, monkeypatch):
    def route(width):
        return [
            modules.Transformer(str(tiny("bert"))),
            modules.Pooling(16),
            modules.Dense(16, width),
        ]

    router = modules.Router.for_query_document(route(4), route(4))
    SentenceTransformer(modules=[router]).save(str(tmp_path / "model"), create_model_card=False)
    (tmp_path / "model/onnx").mkdir()
    (tmp_path / "model/onnx/config.json").write_text("{}")
    hub.upload("someone/routed", tmp_path / "model")
    expected = own_output(tmp_path / "model")
    assert_same(embed("someone/routed", NAMES, kind="sentence"), expected)
    assert not list((tmp_path / "hub-cache").rglob("onnx"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert_same(embed("someone/routed", NAMES, kind="sentence"), expected)


@pytest.mark.parametrize("lacks", ["data_config.json", "config_sentence_transformers.json"])
def test_offline_a_cached_copy_may_lack_only_files_that_are_not_read(
    lacks, folder, hub, monkeypatch
):
    (folder / "data_config.json").write_text("{}")
    hub.upload("someone/embedder", folder)
    snapshot_download("someone/embedder", ignore_patterns=lacks)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    if lacks == "data_config.json":
        assert_same(embed("someone/embedder", NAMES, kind="sentence"), own_output(folder))
    else:
        with pytest.raises(PlaceprobeError, match="cannot be reached"):
            embed("someone/embedder", NAMES, kind="sentence")


def test_each_file_of_each_module_is_digested(folder):
    def content():
        entry = ModelEntry(kind="sentence", source=str(folder))
        return Fetch.of(resolve_model("mine", {"mine": entry}).origin, []).content

    files = [path for path in folder.rglob("*") if path.is_file()]
    seen = {content()}
    for path in files:
        path.write_bytes(path.read_bytes() + b" ")
        seen.add(content())
    assert len(seen) == len(files) + 1 > 10


def test_custom_code_runs_only_if_it_is_trusted(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "code")
    )
    expected, mark = own_output(folder), tmp_path / "ran"
    (folder / "own.py").write_text(
        "from sentence_transformers.sentence_transformer.modules import Normalize\n"
        f"open({str(mark)!r}, 'w').close()\nclass Own(Normalize): pass\n"
    )
    listed = json.loads((folder / "modules.json").read_text())
    listed[-1]["type"] = "own.Own"
    (folder / "modules.json").write_text(json.dumps(listed))
    for entry in ({}, {"trust_remote_code": False}):
        with pytest.raises(PlaceprobeError, match=r"custom code \(own.Own\)"):
            embed(folder, NAMES, kind="sentence", **entry)
    assert not mark.exists()
    assert_same(embed(folder, NAMES, kind="sentence", trust_remote_code=True), expected)
    assert mark.exists()


def without_a_layer(weights):
    return {name: tensor for name, tensor in weights.items() if "layer.3." not in name}


DAMAGE = {
    "has no modules.json": lambda f: (f / "modules.json").unlink(),
    "modules.json is damaged": lambda f: (f / "modules.json").write_text("[{"),
    "outside the model": lambda f: (f / "modules.json").write_text('[{"type": "a", "path": ".."}]'),
    "has no 1_Pooling/config.json": lambda f: shutil.rmtree(f / "1_Pooling"),
    "has no 3_Dense/model.safetensors": lambda f: (f / "3_Dense/model.safetensors").unlink(),
    "cannot be loaded": lambda f: (f / "3_Dense/model.safetensors").write_text("cut"),
    "lacks 16 of its weights": lambda f: rewrite_weights(f / "model.safetensors", without_a_layer),
    "is an adapter": lambda f: (f / "adapter_config.json").write_text("{}"),
    "custom code": lambda f: edit_json(f / "2_Dense/config.json", activation_function="own.Gate"),
    "is a CrossEncoder": lambda f: edit_json(
        f / "config_sentence_transformers.json", model_type="CrossEncoder"
    ),
    "takes at most 8 tokens": lambda f: edit_json(
        f / "sentence_bert_config.json", max_seq_length=8
    ),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_a_model_that_would_be_misread_is_refused(message, folder):
    DAMAGE[message](folder)
    with pytest.raises(PlaceprobeError, match=message):
        embed(folder, NAMES, kind="sentence")


def test_what_does_not_apply_is_refused(saved):
    for key, value in {"layers": [-1], "pooling": "last", "chat_template": True}.items():
        with pytest.raises(PlaceprobeError, match=key):
            embed(saved, NAMES, kind="sentence", **{key: value})
    with pytest.raises(PlaceprobeError, match="applies only to a sentence embedder"):
        resolve_model("mine", {"mine": ModelEntry(source=str(saved), contexts=["{name}"])})
    model = SentenceTransformer(str(saved))
    with pytest.raises(PlaceprobeError, match="has its own"):
        embed(model, NAMES, tokenizer=model.tokenizer)
    with pytest.raises(PlaceprobeError, match="sentence embedder, which predicts no words"):
        ask(model, "{name} is in {answer}.", NAMES, ["Italy", "Japan"])


def test_a_model_in_memory_is_left_as_it_was(saved):
    model = SentenceTransformer(str(saved), device="cpu").train()
    model[2].eval()

    def state():
        modes = [module.training for module in model.modules()]
        weights = [(each.sum().item(), each.requires_grad) for each in model.parameters()]
        tokenizer = model.tokenizer.backend_tokenizer.to_str()
        return modes, weights, tokenizer, torch.get_rng_state().tolist()

    before = state()
    vectors = embed(model, NAMES)
    scores = evaluate(model, towns(), controls=0, baselines=[]).summary["value"]
    assert state() == before
    assert_same(vectors, own_output(saved))
    given = own_output(saved, list(towns()["name"]))
    expected = evaluate(given, towns(), controls=0, baselines=[]).summary["value"]
    np.testing.assert_allclose(scores, expected, rtol=1e-3)
