"""A tiny model of each family of open models, with a tokenizer and a template of its shape.

Each word is one token, with the space before it, so a test can spell out what a model is fed.
"""

from dataclasses import dataclass, field

WORDS = ["He", " lives", " in", " Oslo", "Oslo", " is", " Norway", " Peru", " ", ".", "\n"]
WORDS += ["user", "assistant", "model", "final", "he", " oslo"]


def turns(body, prompt="", first=""):
    """A template that writes `first`, `body` for each turn `m`, and `prompt` to ask for a reply."""
    loop = "{% for m in messages %}" + body + "{% endfor %}"
    return first + loop + "{% if add_generation_prompt %}" + prompt + "{% endif %}"


def if_reply(text, otherwise=""):
    return "{% if m.role == 'assistant' %}" + text + "{% else %}" + otherwise + "{% endif %}"


@dataclass(frozen=True)
class Family:
    model_type: str
    special: str  # its special tokens, separated by spaces
    bos: str | None
    eos: str
    adds: str = ""  # what the tokenizer puts before every text
    template: str | None = None
    config_bos: str | None = None  # if the config names another token than the tokenizer
    config: dict = field(default_factory=dict)


NEWLINE, BOS = "{{ '\\n' }}", "{{ bos_token }}"
LLAMA = ("llama", "<begin> <head> </head> <eot>", "<begin>", "<eot>")
LLAMA_CHAT = turns("<head>{{ m.role }}</head>{{ m.content }}<eot>", "<head>assistant</head>", BOS)
QWEN_CHAT = turns(
    "<|im_start|>{{ m.role }}\n" + if_reply("<think>\n</think>") + "{{ m.content }}<|im_end|>",
    "<|im_start|>assistant\n<think>",
)
GEMMA = ("gemma4_text", "<bos> <eos> <turn> </turn>", "<bos>", "<eos>")
GEMMA_SIZES = {"global_head_dim": 8, "hidden_size_per_layer_input": 0}
GEMMA_CHAT = turns(
    "<turn>" + if_reply("model", "user") + NEWLINE + "{{ m.content }}</turn>", "<turn>model\n", BOS
)
MISTRAL_CHAT = turns(if_reply(" {{ m.content }}</s>", "[INST]{{ m.content }}[/INST]"), "", BOS)
OSS_CHAT = turns(
    "<start>{{ m.role }}" + if_reply("<channel>final") + "<message>{{ m.content }}<end>",
    "<start>assistant",
)
GLM = ("glm", "[gMASK] <sop> <|user|> <|assistant|> <eot>", None, "<eot>")
GLM_CHAT = turns("<|{{ m.role }}|>\n{{ m.content }}", "<|assistant|>", "[gMASK]<sop>")

FAMILIES = {
    "llama": Family(*LLAMA, "<begin>", LLAMA_CHAT),
    "llama-kin": Family(*LLAMA, "", LLAMA_CHAT),
    "qwen": Family(
        "qwen3",
        "<|endoftext|> <|im_start|> <|im_end|> <think> </think>",
        None,
        "<|im_end|>",
        template=QWEN_CHAT,
        config_bos="<|endoftext|>",
    ),
    "smollm-instruct": Family(
        "llama",
        "<|endoftext|> <|im_start|> <|im_end|> <think> </think>",
        "<|im_start|>",
        "<|im_end|>",
        template=QWEN_CHAT,
    ),
    "gemma": Family(*GEMMA, "<bos>", config=GEMMA_SIZES),
    "gemma-it": Family(*GEMMA, "", GEMMA_CHAT, config=GEMMA_SIZES),
    "mistral": Family("mistral", "<s> </s> [INST] [/INST]", "<s>", "</s>", "<s>", MISTRAL_CHAT),
    "gpt-oss": Family(
        "gpt_oss",
        "<text> <return> <start> <channel> <message> <end>",
        "<text>",
        "<return>",
        template=OSS_CHAT,
        config={"num_local_experts": 2, "num_experts_per_tok": 1},
    ),
    "glm": Family(*GLM, "[gMASK] <sop>", GLM_CHAT),
    "glm-without-start": Family(*GLM, "", GLM_CHAT),
}


def tokenizer_of(family, words=WORDS):
    from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, processors
    from transformers import PreTrainedTokenizerFast

    core = Tokenizer(models.WordLevel({w: n for n, w in enumerate(["?", *words])}, unk_token="?"))
    core.pre_tokenizer = pre_tokenizers.Split(Regex(r" ?\w+|\W"), "isolated")
    core.decoder = decoders.Fuse()
    core.add_special_tokens(family.special.split())
    if family.adds:
        ids = [(token, core.token_to_id(token)) for token in family.adds.split()]
        core.post_processor = processors.TemplateProcessing(f"{family.adds} $A", special_tokens=ids)
    names = {"bos_token": family.bos, "eos_token": family.eos, "chat_template": family.template}
    return PreTrainedTokenizerFast(tokenizer_object=core, **names)


def save_family(family, folder):
    """Save the family's model and tokenizer, and return both."""
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    tokenizer, bos = tokenizer_of(family), family.config_bos or family.bos
    config = AutoConfig.for_model(
        family.model_type,
        **{"vocab_size": len(tokenizer), "hidden_size": 16, "intermediate_size": 16, "head_dim": 8},
        **{"num_hidden_layers": 4, "num_attention_heads": 2, "num_key_value_heads": 2},
        **{"initializer_range": 0.4, "pad_token_id": None, "eos_token_id": tokenizer.eos_token_id},
        bos_token_id=bos and tokenizer.convert_tokens_to_ids(bos),
        **family.config,
    )
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(config).eval().requires_grad_(False)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model, tokenizer
