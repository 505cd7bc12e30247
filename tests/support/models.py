"""Tiny models, real tokenizers, and the plain forward pass that vectors are checked against."""

import json
from functools import cache

import numpy as np

from support import require

SIZES = {"hidden_size": 16, "num_hidden_layers": 4, "num_attention_heads": 2}
RECURRENT = {"hidden_size": 16, "num_hidden_layers": 4}
TEXT = ["He lives in Rome", "She moved to Paris", "I come from San Jose", "is a city near"]


def save_tiny(architecture, folder, seed=0):
    import torch
    import transformers as hf

    tokenizer = _byte_tokenizer(wrapped=architecture in ("bert", "roberta", "t5"))
    common = {"vocab_size": len(tokenizer), "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
    wide = {"intermediate_size": 32, "max_position_embeddings": 96, "initializer_range": 0.2}
    torch.manual_seed(seed)
    model = {
        "bert": lambda: hf.BertForMaskedLM(hf.BertConfig(**common, **SIZES, **wide)),
        "roberta": lambda: hf.RobertaModel(hf.RobertaConfig(**common, **SIZES, **wide)),
        "gpt2": lambda: hf.GPT2LMHeadModel(
            hf.GPT2Config(**common, n_embd=16, n_layer=4, n_head=2, initializer_range=0.2)
        ),
        "neox": lambda: hf.GPTNeoXForCausalLM(hf.GPTNeoXConfig(**common, **SIZES, **wide)).half(),
        "llama": lambda: hf.LlamaForCausalLM(hf.LlamaConfig(**common, **SIZES, **wide)).bfloat16(),
        "mixtral": lambda: hf.MixtralForCausalLM(
            hf.MixtralConfig(**common, **SIZES, **wide, num_key_value_heads=2, num_local_experts=4)
        ),
        "mamba": lambda: hf.MambaForCausalLM(hf.MambaConfig(**common, **RECURRENT, state_size=4)),
        "rwkv": lambda: hf.RwkvForCausalLM(hf.RwkvConfig(**common, **RECURRENT)),
        "t5": lambda: hf.T5ForConditionalGeneration(
            hf.T5Config(**common, d_model=16, d_kv=8, d_ff=32, num_layers=4, num_heads=2)
        ),
    }[architecture]()
    if architecture == "rwkv":  # Its layers start out doing nothing.
        for parameter in model.parameters():
            parameter.data += 0.2 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def with_lora(base, folder, loader=None, **options):
    import peft
    import torch
    from transformers import AutoModelForCausalLM

    torch.manual_seed(0)
    options = {"target_modules": "all-linear", "r": 2, "init_lora_weights": False} | options
    model = (loader or AutoModelForCausalLM).from_pretrained(base, dtype=torch.float32)
    adapted = peft.get_peft_model(model, peft.LoraConfig(**options))
    adapted.save_pretrained(folder)
    return adapted


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def rewrite_weights(path, change):
    from safetensors.torch import load_file, save_file

    save_file(change({k: v.clone() for k, v in load_file(path).items()}), path, {"format": "pt"})


def _byte_tokenizer(wrapped):
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
    from transformers import PreTrainedTokenizerFast

    special = {
        "pad_token": "<pad>",
        "bos_token": "<s>",
        "eos_token": "</s>",
        "mask_token": "<mask>",
    }
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(special_tokens=list(special.values()), initial_alphabet=alphabet)
    tokenizer.train_from_iterator(TEXT, trainer)
    if wrapped:
        ends = [("<s>", 1), ("</s>", 2)]
        tokenizer.post_processor = processors.TemplateProcessing("<s> $A </s>", special_tokens=ends)
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, **special)


@cache
def real_tokenizer(name):
    from transformers import AutoTokenizer

    try:
        return AutoTokenizer.from_pretrained(name)
    except OSError:
        require(False, f"the Hugging Face hub, for {name}")


def plain_vectors(source, names, context, layers=(-4, -3, -2, -1), pooling="mean"):
    """One whole sentence at a time. The name's tokens are found by counting, not by offsets."""
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(source)
    model = AutoModel.from_pretrained(source, dtype=torch.float32).eval()
    model = model.encoder if model.config.is_encoder_decoder else model
    prefix, suffix = context.split("{name}")
    lead = tokenizer("a", return_special_tokens_mask=True)["special_tokens_mask"].index(0)
    vectors = []
    for name in names:
        start, end = (lead + len(tokenizer.tokenize(t)) for t in (prefix.rstrip(), prefix + name))
        ids = tokenizer(prefix + name + suffix, return_tensors="pt")["input_ids"]
        if start == 0:  # Only the causal models have no token before the name.
            ids, start, end = torch.tensor([[tokenizer.bos_token_id, *ids[0]]]), 1, end + 1
        own = [i for i in range(start, end) if tokenizer.decode(ids[0, i]).strip()]
        with torch.no_grad():
            states = torch.stack(model(input_ids=ids, output_hidden_states=True).hidden_states)
        tokens = states[list(layers), 0].mean(0)[own]
        vectors.append({"mean": tokens.mean(0), "first": tokens[0], "last": tokens[-1]}[pooling])
    return np.stack(vectors)
