import shutil

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from safetensors.torch import load_file, save_file
from support.models import plain_vectors, real_tokenizer

from placeprobe import ConfigError, ModelError, embed, read_places
from placeprobe.models import forward
from placeprobe.models.loading import Checkpoint
from placeprobe.vectors.average import average
from placeprobe.vectors.store import write_layers

NAMES = ["Rome", "San Jose", "Łódź", "Paris", "Rome", "Rio de Janeiro", "Nice"]


@pytest.fixture
def batches(monkeypatch):
    """The shape of each batch that reaches the model."""
    shapes, run = [], forward.hidden_states

    def spy(model, ids, cache=None):
        shapes.append(np.shape(ids))
        return run(model, ids, cache)

    monkeypatch.setattr(forward, "hidden_states", spy)
    return shapes


@pytest.mark.parametrize(
    "context", ["He lives in {name}", "{name} is a city", "I {x} 住 {name} now"]
)
@pytest.mark.parametrize("architecture", ["bert", "roberta", "gpt2", "neox", "llama", "t5"])
def test_vectors_equal_a_plain_float32_pass(tiny, architecture, context):
    vectors = embed(tiny(architecture), NAMES, contexts=[context])
    assert vectors.dtype == np.float32
    assert_allclose(vectors, plain_vectors(tiny(architecture), NAMES, context), atol=1e-4)


@pytest.mark.parametrize("pooling", ["mean", "first", "last"])
def test_contexts_layers_and_pooling(tiny, pooling):
    contexts = ["He lives in {name}", "{name} is a city"]
    expected = [plain_vectors(tiny("gpt2"), NAMES, c, [0, 2], pooling) for c in contexts]
    vectors = embed(tiny("gpt2"), NAMES, contexts, [0, 2], pooling)
    assert_allclose(vectors, np.mean(expected, axis=0), atol=1e-4)


@pytest.mark.parametrize("architecture", ["gpt2", "neox", "llama"])
def test_a_causal_model_runs_only_each_distinct_names_own_tokens(tiny, architecture, batches):
    embed(
        tiny(architecture), ["Rome", "Paris", "Rome"], contexts=["He lives in {name} near a city"]
    )
    assert batches[-1] == (2, 1)


def test_a_name_in_first_position_does_not_only_count_its_tokens():
    real_tokenizer("distilbert/distilgpt2")
    names = read_places("geonames-countries")["name"][::5]
    vectors = embed("distilbert/distilgpt2", names, ["{name} is a country"])
    variances = np.linalg.svd(vectors - vectors.mean(axis=0), compute_uv=False) ** 2
    assert variances[0] < 0.5 * variances.sum()


@pytest.mark.parametrize("architecture", ["mamba", "rwkv", "gpt2"])
def test_layers_are_numbered_from_the_embeddings(tiny, architecture):
    checkpoint, outputs = Checkpoint(str(tiny(architecture))), []
    model, ids = checkpoint.body(), checkpoint.tokenizer("He lives in Rome")["input_ids"]
    blocks = next(each for each in model.children() if isinstance(each, torch.nn.ModuleList))
    blocks[0].register_forward_hook(lambda _, given, found: outputs.extend([given[0], found]))
    with torch.no_grad():
        last = model(input_ids=torch.tensor([ids])).last_hidden_state
    first = outputs[1][0] if isinstance(outputs[1], tuple) else outputs[1]
    for layer, expected in {0: outputs[0], 1: first, 4: last}.items():
        found = embed(tiny(architecture), ["Rome"], ["He lives in {name}"], [layer])
        assert_allclose(found[0], expected[0, -1], atol=1e-4)


def test_a_narrow_dtype_is_pooled_in_float32(tiny):
    narrow, wide = embed(tiny("llama"), NAMES, dtype="bfloat16"), embed(tiny("llama"), NAMES)
    assert narrow.dtype == np.float32
    assert 0 < np.linalg.norm(narrow - wide) < 0.1 * np.linalg.norm(wide)


def test_an_untrained_model_has_seeded_weights_of_its_own(tiny):
    first, second = (embed(f"untrained:{tiny('bert')}", NAMES) for _ in range(2))
    assert np.array_equal(first, second)
    assert not np.allclose(first, embed(tiny("bert"), NAMES), atol=0.1)


def test_running_out_of_memory_halves_the_batch(tiny, monkeypatch):
    names = [f"{number:03}" for number in range(40)]
    expected, run, sizes = embed(tiny("bert"), names), forward.hidden_states, []

    def small_gpu(model, ids, cache=None):
        sizes.append(len(ids))
        if len(ids) > 12:
            raise torch.OutOfMemoryError
        return run(model, ids, cache)

    monkeypatch.setattr(forward, "hidden_states", small_gpu)
    assert_allclose(embed(tiny("bert"), names), expected, atol=1e-5)
    assert sizes[2:8] == [40, 20, 10, 10, 10, 10]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"layers": [5]}, ConfigError, "no layer 5. Choose from 0 .* to 4"),
        ({"contexts": ["x" * 100 + " {name}"]}, ModelError, "takes at most 96"),
        ({"contexts": ["He lives in"]}, ConfigError, "must hold {name} once"),
        ({"pooling": "maen"}, ConfigError, "Did you mean 'mean'"),
        ({"names": "Rome"}, ConfigError, "Give the names as a list"),
        ({"names": ["Rome", float("nan")]}, ConfigError, r"names\[1\]"),
        ({"revision": "v2"}, ConfigError, "revision does not apply to the local"),
    ],
)
def test_bad_arguments(tiny, arguments, error, message):
    with pytest.raises(error, match=message):
        embed(tiny("bert"), **{"names": NAMES} | arguments)


def test_a_damaged_checkpoint_is_never_filled_in(tiny, tmp_path):
    folder = shutil.copytree(tiny("bert"), tmp_path / "model")
    weights = load_file(folder / "model.safetensors")
    save_file(
        {k: v for k, v in weights.items() if "layer.3" not in k}, folder / "model.safetensors"
    )
    with pytest.raises(ModelError, match=r"lacks \d+ of its weights"):
        embed(folder, NAMES)
    with pytest.raises(ModelError, match=r"lacks \d+ of its weights"):
        Checkpoint(str(folder)).with_head()  # for fine-tuning
    (folder / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(ModelError, match="cannot be loaded"):
        embed(folder, NAMES)
    for file in folder.glob("tokenizer*"):
        file.unlink()
    with pytest.raises(ModelError, match="tokenizer"):
        embed(folder, NAMES)


def test_stored_shards_average_as_one_array(tmp_path):
    whole = np.random.default_rng(0).normal(size=(2, 4, 7, 3)).astype(np.float32)
    shards = [[tmp_path / f"{context}-{shard}.npy" for shard in "ab"] for context in range(2)]
    for layers, (first, second) in zip(whole, shards, strict=True):
        write_layers(first, 4, [(rows, layers[:, rows]) for rows in ([3, 0], [2, 1])])
        write_layers(second, 3, [(range(3), layers[:, 4:])])
    assert np.array_equal(np.load(shards[0][0], mmap_mode="r"), whole[0, :, :4])
    assert_allclose(average(shards, [1, -1]), whole[:, [1, 3]].mean(axis=(0, 1)), atol=1e-6)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("architecture", ["bert", "gpt2", "llama", "t5"])
def test_a_gpu_gives_the_cpus_vectors(tiny, architecture):
    on_gpu, on_cpu = (embed(tiny(architecture), NAMES, device=d) for d in ("cuda", "cpu"))
    assert_allclose(on_gpu, on_cpu, atol=1e-4)
