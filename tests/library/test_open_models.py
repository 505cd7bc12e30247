"""Checkpoints as open models are published: quantised, with a part for images, or very large."""

import shutil
import subprocess
import sys

import pytest
import torch
import transformers as hf
from numpy.testing import assert_allclose
from support.models import SIZES, edit_json, plain_vectors, rewrite_weights
from transformers.quantizers import AutoHfQuantizer

from placeprobe import ModelError, ask, embed
from placeprobe.models.loading import Checkpoint
from placeprobe.models.sizes import Sizes

NAMES, CONTEXT = ["Rome", "San Jose", "Paris"], "He lives in {name}"
#: The numbers that the sixteen codes of MXFP4 stand for.
FP4 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])


@pytest.fixture
def tokenizer(tiny):
    return hf.AutoTokenizer.from_pretrained(tiny("llama"))


def text_shape(tokenizer, **changes):
    tokens = {"vocab_size": len(tokenizer) + 4, "bos_token_id": 1, "eos_token_id": 2}
    heads = {"num_key_value_heads": 2, "head_dim": 8}
    return SIZES | tokens | heads | {"intermediate_size": 32, "initializer_range": 0.3} | changes


def with_images(family, tokenizer):
    torch.manual_seed(0)
    if family == "mistral3":
        vision = SIZES | {"intermediate_size": 8, "head_dim": 8, "num_hidden_layers": 1}
        config = hf.Mistral3Config(
            text_config=text_shape(tokenizer),
            vision_config=vision,
            image_token_index=len(tokenizer),
        )
    else:
        rope = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 1, 1]}
        vision = {"depth": 1, "hidden_size": 16, "num_heads": 2, "intermediate_size": 8}
        config = hf.AutoConfig.for_model(
            family,
            text_config=text_shape(tokenizer, rope_parameters=rope),
            vision_config=vision | {"out_hidden_size": 16, "deepstack_visual_indexes": []},
        )
    return hf.AutoModelForImageTextToText.from_config(config).eval()


def save(model, tokenizer, folder):
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@pytest.mark.parametrize("family", ["mistral3", "qwen2_5_vl", "qwen3_vl"])
def test_a_model_of_images_and_texts_is_asked_like_a_causal_one(tokenizer, tmp_path, family):
    model = with_images(family, tokenizer)

    @torch.no_grad()
    def score(name, answer):
        ids = torch.tensor([[1, *tokenizer(f"{name} is in {answer}.")["input_ids"]]])
        return -model(input_ids=ids, labels=ids).loss.item() * (ids.shape[1] - 1)

    answers = ["Peru", "Chad", "Cuba", "Mali"]
    found = ask(save(model, tokenizer, tmp_path), "{name} is in {answer}.", NAMES, answers)
    best = [max((score(name, answer), answer) for answer in answers) for name in NAMES]
    assert list(found["answer"]) == [answer for _, answer in best]
    assert_allclose(found["log_probability"], [value for value, _ in best], atol=1e-3)


def packed_gpt_oss(tokenizer, root):
    """Return the folders of one model with plain weights, and with its experts in MXFP4."""
    shape = text_shape(tokenizer, hidden_size=64, intermediate_size=64, num_local_experts=8)
    model = hf.GptOssForCausalLM(hf.GptOssConfig(**shape, num_experts_per_tok=2))
    packed = {}
    for name, weights in model.named_parameters():
        if name.endswith(("experts.gate_up_proj", "experts.down_proj")):
            codes = torch.randint(16, weights.mT.shape)
            weights.data = (FP4[codes] / 16).mT.contiguous()
            pairs = (codes[..., ::2] + 16 * codes[..., 1::2]).byte().unflatten(-1, (-1, 16))
            scales = torch.full(pairs.shape[:-1], 127 - 4, dtype=torch.uint8)
            packed[name] = {f"{name}_blocks": pairs, f"{name}_scales": scales}
    return with_packed_copy(save(model, tokenizer, root / "plain"), packed, quant_method="mxfp4")


def packed_llama(tokenizer, root):
    """Return the folders of one model with plain weights, and with its matrices in FP8."""
    model, packed = hf.LlamaForCausalLM(hf.LlamaConfig(**text_shape(tokenizer))), {}
    for name, weights in model.named_parameters():
        if name.endswith("proj.weight"):
            codes = (4 * weights.data).to(torch.float8_e4m3fn)
            weights.data = codes.float() / 4
            scales = torch.full([size // 16 for size in codes.shape], 0.25)
            packed[name] = {name: codes, f"{name}_scale_inv": scales}
    plain = save(model, tokenizer, root / "plain")
    return with_packed_copy(plain, packed, quant_method="fp8", weight_block_size=[16, 16])


def with_packed_copy(plain, packed, **scheme):
    def pack(weights):
        parts = (packed.get(name, {name: tensor}) for name, tensor in weights.items())
        return {name: tensor for part in parts for name, tensor in part.items()}

    copy = shutil.copytree(plain, plain.with_name("packed"))
    rewrite_weights(copy / "model.safetensors", pack)
    edit_json(copy / "config.json", quantization_config=scheme)
    return plain, copy


@pytest.mark.parametrize("build", [packed_gpt_oss, packed_llama])
def test_quantised_weights_are_converted_on_any_machine(tokenizer, here, monkeypatch, build):
    """Where transformers finds a GPU and kernels, its check leaves the weights quantised."""
    plain, packed = build(tokenizer, here)
    scheme = hf.AutoConfig.from_pretrained(packed).quantization_config
    quantizer = type(AutoHfQuantizer.from_config(scheme))
    monkeypatch.setattr(quantizer, "validate_environment", lambda *_, **__: None)
    assert_allclose(embed(packed, NAMES, CONTEXT), plain_vectors(plain, NAMES, CONTEXT), atol=1e-3)
    assert Sizes.of(packed).parameters == Sizes.of(plain).parameters
    Checkpoint(str(packed)).with_head()[0].save_pretrained("tuned")  # as fine-tuning does
    tokenizer.save_pretrained("tuned")
    assert_allclose(embed("./tuned", NAMES, CONTEXT), embed(packed, NAMES, CONTEXT), atol=1e-5)
    assert not (here / ".snakemake").exists()


def test_no_kernel_is_fetched_from_the_hub(tiny, monkeypatch):
    monkeypatch.setattr(hf.modeling_utils, "kernelize", lambda *_, **__: pytest.fail("kernels"))
    checkpoint = Checkpoint(str(tiny("llama")))
    checkpoint.body(device_map="auto", max_memory={"cpu": 10**9})
    checkpoint.language_model("float32", untrained=False)
    checkpoint.with_head()[0].train()


@pytest.mark.parametrize("stated", [None, "float32"])
def test_the_size_does_not_depend_on_the_dtype_in_the_config(tokenizer, tmp_path, stated):
    model = with_images("mistral3", tokenizer).bfloat16()
    edit_json(save(model, tokenizer, tmp_path) / "config.json", dtype=stated)
    sizes = Sizes.of(tmp_path)
    assert (sizes.parameters, sizes.stored_bytes) == (model.num_parameters(), 2)


def test_the_dtype_of_pickled_weights_may_be_in_the_text_config(tokenizer, tmp_path):
    model = with_images("mistral3", tokenizer).bfloat16()
    model.config.dtype, model.config.text_config.dtype = None, "bfloat16"
    model.config.save_pretrained(tmp_path)
    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    assert Sizes.of(tmp_path).stored_bytes == 2


def test_planning_reads_sizes_without_torch(tiny, here):
    """A count that needs the meta device is made once in a workflow's folder."""
    (here / ".snakemake").mkdir()
    hf.GptOssConfig(architectures=["GptOssForCausalLM"]).save_pretrained("experts")
    hf.BertConfig().save_pretrained("small")
    assert Sizes.of(here / "experts").parameters == pytest.approx(116.8e9, rel=0.01)
    script = (
        "import sys, pathlib; from placeprobe.models.sizes import Sizes;"
        "print([Sizes.of(pathlib.Path(f)).parameters > 1e11 for f in sys.argv[1:]]);"
        "print('torch' in sys.modules)"
    )
    command = [sys.executable, "-c", script, "experts", "small", tiny("llama")]
    assert subprocess.check_output(command, text=True) == "[True, False, False]\nFalse\n"


def test_a_model_without_a_table_of_embeddings_is_refused(tokenizer, tmp_path):
    config = hf.CanineConfig(**SIZES, intermediate_size=8, num_hash_buckets=64)
    model = hf.CanineModel(config)
    for given, options in [
        (save(model, tokenizer, tmp_path), {}),
        (model, {"tokenizer": tokenizer}),
    ]:
        with pytest.raises(ModelError, match=r"no table of input embeddings.*\.npz file"):
            embed(given, NAMES, **options)
