"""Published checkpoints are either loaded with all their weights, or refused with the cause."""

import json
import shutil

import numpy as np
import peft
import pytest
import torch
import transformers as hf
from numpy.testing import assert_allclose
from support.models import SIZES, TEXT, edit_json, plain_vectors, rewrite_weights, with_lora

from placeprobe import ConfigError, ModelError, embed
from placeprobe.models.fetch import Origin
from placeprobe.models.loading import Checkpoint
from placeprobe.pieces.inputs import Fetch

NAMES, CONTEXT = ["Rome", "San Jose", "Łódź", "Paris"], "He lives in {name}"
SMALL = SIZES | {"intermediate_size": 32, "vocab_size": 400}


def vectors(model, layers=(-1,), **entry):
    return embed(model, NAMES, [CONTEXT], layers, **entry)


def plain(folder, layers=(-1,)):
    return plain_vectors(folder, NAMES, CONTEXT, layers)


@pytest.fixture
def copy(tiny, tmp_path):
    return lambda architecture: shutil.copytree(tiny(architecture), tmp_path / "model")


@pytest.fixture
def save(tiny, tmp_path):
    def saved(model, tokenizer=None):
        model.eval().save_pretrained(tmp_path / "saved")
        (tokenizer or Checkpoint(str(tiny("bert"))).tokenizer).save_pretrained(tmp_path / "saved")
        return tmp_path / "saved"

    torch.manual_seed(0)
    return saved


@pytest.mark.filterwarnings("ignore:fan_in_fan_out")
@pytest.mark.parametrize(
    ("architecture", "loader", "beside", "options"),
    [
        ("gpt2", hf.AutoModelForCausalLM, True, {"task_type": "CAUSAL_LM"}),
        ("llama", hf.AutoModelForCausalLM, False, {"use_dora": True}),
        ("llama", hf.AutoModelForCausalLM, False, {"target_modules": ["v_proj", "lm_head"]}),
        ("neox", hf.AutoModel, False, {}),
        ("bert", hf.AutoModelForSequenceClassification, False, {"task_type": "SEQ_CLS"}),
        ("t5", hf.AutoModelForSeq2SeqLM, True, {}),
        ("t5", hf.T5EncoderModel, False, {"target_modules": ["q", "v"]}),
    ],
)
def test_an_adapter_is_applied(copy, tmp_path, architecture, loader, beside, options):
    base = copy(architecture)
    folder, before = base if beside else tmp_path / "adapter", vectors(base)
    tokenizer = hf.AutoTokenizer.from_pretrained(base)
    merged = with_lora(base, folder, loader, **options).merge_and_unload()
    assert_allclose(vectors(folder), vectors(merged, tokenizer=tokenizer), atol=1e-4)
    assert not np.allclose(vectors(folder), before, atol=1e-3)


@pytest.mark.filterwarnings("ignore:Setting `save_embedding_layers`")
def test_an_adapter_with_more_tokens_beside_its_merged_model_is_applied_once(copy, save):
    model = hf.AutoModelForCausalLM.from_pretrained(base := copy("llama"), dtype=torch.float32)
    tokenizer = hf.AutoTokenizer.from_pretrained(base)
    tokenizer.add_tokens([" Łódź"])
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    lora = peft.LoraConfig(target_modules=["v_proj"], init_lora_weights=False)
    adapted = peft.get_peft_model(model, lora)
    adapted.save_pretrained(adapter := base.with_name("adapter"))
    expected = plain(folder := save(adapted.merge_and_unload(), tokenizer))
    shutil.copytree(adapter, folder, dirs_exist_ok=True)
    assert_allclose(vectors(folder), expected, atol=1e-4)
    shutil.rmtree(base)
    with pytest.raises(ModelError, match=r"merged in already, move adapter_config\.json out"):
        vectors(folder)
    (folder / "adapter_config.json").unlink()
    assert_allclose(vectors(folder), expected, atol=1e-4)


def test_an_adapter_can_be_fine_tuned_and_is_known_by_its_base_too(copy, tmp_path):
    base, folder = copy("llama"), tmp_path / "adapter"
    merged = with_lora(base, folder).merge_and_unload()
    model, _ = Checkpoint(str(folder)).with_head()
    torch.testing.assert_close(model.state_dict(), merged.state_dict())
    assert all(parameter.requires_grad for parameter in model.parameters())

    digests = {Fetch.of(Origin("transformer", str(folder), True), [0]).digest}
    for file in (base / "model.safetensors", folder / "adapter_model.safetensors"):
        rewrite_weights(file, lambda weights: {key: 2 * value for key, value in weights.items()})
        digests.add(Fetch.of(Origin("transformer", str(folder), True), [0]).digest)
    assert len(digests) == 3


def test_an_adapter_that_cannot_be_applied_whole_is_refused(copy, tmp_path):
    base, folder = copy("llama"), tmp_path / "adapter"
    with_lora(base, folder)
    file = folder / "adapter_model.safetensors"
    rewrite_weights(
        file, lambda found: {k.replace("layers.3", "layers.9"): v for k, v in found.items()}
    )
    with pytest.raises(ModelError, match=r"do not match .*layers\.9"):
        vectors(folder)

    prompt = peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=2)
    tuned = peft.get_peft_model(hf.AutoModelForCausalLM.from_pretrained(base), prompt)
    tuned.save_pretrained(folder)
    for model, tokenizer in ((folder, None), (tuned, hf.AutoTokenizer.from_pretrained(base))):
        with pytest.raises(ModelError, match="learnt tokens"):
            vectors(model, tokenizer=tokenizer)

    shutil.rmtree(base)
    with pytest.raises(
        ModelError, match=r"its base model is not available.*base_model_name_or_path"
    ):
        vectors(folder)


@pytest.mark.parametrize(
    ("architecture", "key"),
    [("llama", "model.layers.0.mlp.up_proj.weight_scale"), ("roberta", "encoder.layer.9.output.w")],
)
def test_no_weight_of_the_body_is_dropped(copy, architecture, key):
    folder = copy(architecture)
    rewrite_weights(folder / "model.safetensors", lambda weights: weights | {key: torch.ones(1)})
    with pytest.raises(ModelError, match=f"such as {key}"):
        vectors(folder)


def test_a_quantisation_is_never_ignored(copy):
    edit_json(
        (folder := copy("llama")) / "config.json", quantization_config={"quant_method": "mine"}
    )
    with pytest.raises(ModelError, match=r"its quantisation \(mine\)"):
        vectors(folder)


def test_what_does_not_change_the_states_does_not_matter(copy):
    expected = plain(folder := copy("gpt2"))
    unused = {"transformer.h.0.attn.masked_bias": torch.ones(1), "score.weight": torch.ones(1)}
    unused["transformer.embeddings.word_embeddings._weight"] = torch.ones(1)
    rewrite_weights(
        folder / "model.safetensors",
        lambda weights: {f"_orig_mod.{key}": value for key, value in (weights | unused).items()},
    )
    (folder / "flax_model.msgpack.index.json").write_text('{"weight_map": {"a": "absent"}}')
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    edit_json(folder / "tokenizer.json", model=tokenizer["model"] | {"dropout": 0.9})
    assert_allclose(vectors(folder), expected, atol=1e-4)


OWN_CODE = """
from transformers import GPT2LMHeadModel

class Blind(GPT2LMHeadModel):
    def __init__(self, config):
        super().__init__(config)
        self.transformer.wte.register_forward_hook(lambda *call: 0 * call[-1])
"""


def test_a_models_own_code_must_be_explicitly_trusted_or_declined(copy, tmp_path, monkeypatch):
    monkeypatch.setattr(hf.dynamic_module_utils, "HF_MODULES_CACHE", str(tmp_path / "modules"))
    expected = plain(folder := copy("gpt2"))
    (folder / "own.py").write_text(OWN_CODE)
    edit_json(folder / "config.json", auto_map={"AutoModelForCausalLM": "own.Blind"})
    with pytest.raises(ConfigError, match=r"own\.Blind.*trust_remote_code"):
        vectors(folder)
    assert_allclose(vectors(folder, trust_remote_code=False), expected, atol=1e-4)
    rome, _, _, paris = vectors(folder, trust_remote_code=True)
    assert_allclose(rome, paris)
    hf.AutoModelForCausalLM._model_mapping._extra_content.clear()


def test_a_model_in_a_folder_further_down_is_named(copy, tmp_path):
    copy("bert")
    with pytest.raises(ModelError, match=r"Give a folder in it: .*model'"):
        vectors(tmp_path)


def test_a_repository_with_only_gguf_files_is_refused_by_its_hub_id(hub, tmp_path):
    (folder := tmp_path / "converted").mkdir()
    (folder / "model.Q4.gguf").write_bytes(b"GGUF")
    hub.upload("me/converted", folder)
    with pytest.raises(ModelError, match=r"^me/converted has no config\.json.*such as GGUF"):
        vectors("me/converted")


def test_hidden_states_that_are_not_finite_are_refused(copy):
    rewrite_weights(
        (folder := copy("bert")) / "model.safetensors",
        lambda weights: {key: value * torch.nan for key, value in weights.items()},
    )
    with pytest.raises(ModelError, match="model gives hidden states that are not finite"):
        vectors(folder)


def test_the_text_part_of_other_models(save):
    images = SIZES | {"intermediate_size": 32, "image_size": 8, "patch_size": 4}
    clip = hf.CLIPModel(hf.CLIPConfig(text_config=SMALL, vision_config=images))
    retriever = hf.DPRContextEncoder(hf.DPRConfig(**SMALL))
    for model, part in ((clip, clip.text_model), (retriever, retriever)):
        ids = hf.AutoTokenizer.from_pretrained(folder := save(model))("He lives in Rome")[
            "input_ids"
        ]
        states = part(torch.tensor([ids]), output_hidden_states=True).hidden_states
        assert_allclose(vectors(folder)[0], states[-1][0, -2].detach(), atol=1e-4)
    with pytest.raises(ModelError, match="reads no text"):
        vectors(save(hf.ViTModel(hf.ViTConfig(**images))))


def test_a_narrower_last_state(save):
    folder = save(hf.OPTForCausalLM(hf.OPTConfig(**SMALL, ffn_dim=32, word_embed_proj_dim=8)))
    model, tokenizer = (
        hf.AutoModel.from_pretrained(folder),
        hf.AutoTokenizer.from_pretrained(folder),
    )
    states = model(**tokenizer("He lives in Rome", return_tensors="pt"), output_hidden_states=True)
    for layer in (-1, -2):
        expected = states.hidden_states[layer][0, -2].detach()
        assert_allclose(vectors(folder, [layer])[0], expected, atol=1e-4)
    for source, options in ((folder, {}), (model, {"tokenizer": tokenizer})):
        with pytest.raises(ConfigError, match=r"narrower.*\[-5, -4, -3, -2\]"):
            vectors(source, [-2, -1], **options)


def test_a_model_without_one_state_for_each_token_is_refused(copy, save):
    edit_json((folder := copy("llama")) / "config.json", text_config={"altup_num_inputs": 4})
    with pytest.raises(ModelError, match="several hidden states for each token"):
        vectors(folder)
    sizes = {"vocab_size": 400, "block_sizes": [1, 1], "d_model": 16, "n_head": 2, "d_inner": 16}
    funnel = hf.FunnelModel(hf.FunnelConfig(**sizes))
    with pytest.raises(ModelError, match="one state for each token"):
        vectors(save(funnel))


def test_tokenizers_of_bytes_and_of_sentencepiece_alone(save):
    import sentencepiece

    config = hf.T5Config(vocab_size=400, d_model=16, d_kv=8, d_ff=32, num_layers=2, num_heads=2)
    model = hf.T5Model(config)

    def mean(ids, start):
        return model.encoder(torch.tensor([ids]))[0][0, start:-1].mean(0).detach()

    folder = save(model, hf.ByT5Tokenizer())
    ids = [byte + 3 for byte in "He lives in Łódź".encode()]
    assert_allclose(vectors(folder)[2], mean([*ids, 1], 12), atol=1e-4)

    for file in folder.glob("*token*"):
        file.unlink()
    with (folder / "spiece.model").open("wb") as file:
        ends = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1, "minloglevel": 2}
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(TEXT * 9),
            model_writer=file,
            vocab_size=40,
            hard_vocab_limit=False,
            **ends,
        )
    pieces = sentencepiece.SentencePieceProcessor(str(folder / "spiece.model"))
    ids = pieces.encode("He lives in Rome")
    start = len(pieces.encode("He lives in"))
    start += pieces.id_to_piece(ids[start]) == "▁"
    found = embed(folder, ["Rome"], [CONTEXT], [-1])
    assert_allclose(found[0], mean([*ids, 1], start), atol=1e-4)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
def test_a_gpu_that_torch_counts_and_cannot_use(tiny, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    with pytest.warns(UserWarning, match="The CPU is used"):
        assert_allclose(vectors(tiny("bert")), plain(tiny("bert")), atol=1e-4)
    with pytest.raises(ConfigError, match="cannot use it"):
        vectors(tiny("bert"), device="cuda")
