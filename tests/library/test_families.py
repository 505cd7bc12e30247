"""What each family of models is fed, against a plain pass over tokens that are spelt out here."""

import json
import warnings
from dataclasses import replace

import pytest
import torch
import transformers as hf
from numpy.testing import assert_allclose
from support.families import FAMILIES, WORDS, save_family, tokenizer_of, turns
from support.models import edit_json

from placeprobe import ModelError, ask, embed
from placeprobe.asking.answers import scoring_version
from placeprobe.models.prompts import Prompt
from placeprobe.models.start import Start
from placeprobe.models.tokenizer import load_tokenizer
from placeprobe.studies.steer.steps.hooks import mean_states
from placeprobe.vectors.transformer import Transformer

TEMPLATE, ANSWERS = "{name} is in {answer}.", ["Norway", "Peru"]
QUESTION = ["Oslo", " is", " in", " ", ".", ".", ".", "."]
LLAMA_CHAT = (
    ["<begin>", "<head>", "user", "</head>"],
    ["<eot>", "<head>", "assistant", "</head>", "Oslo"],
)
GLM_CHAT = (["[gMASK]", "<sop>", "<|user|>", "\n"], ["<|assistant|>", "\n", "Oslo"])
#: For each family: the tokens before any plain text, those that stand in if it has none, and the
#: tokens of a chat before the question and from the question's end to the name in the reply.
FED = {
    "llama": (["<begin>"], [], LLAMA_CHAT),
    "llama-kin": (["<begin>"], [], LLAMA_CHAT),
    "qwen": (
        [],
        ["<|endoftext|>"],
        (
            ["<|im_start|>", "user", "\n"],
            ["<|im_end|>", "<|im_start|>", "assistant", "\n", "<think>", "\n", "</think>", "Oslo"],
        ),
    ),
    "gemma": (["<bos>"], [], None),
    "gemma-it": (
        ["<bos>"],
        [],
        (["<bos>", "<turn>", "user", "\n"], ["</turn>", "<turn>", "model", "\n", "Oslo"]),
    ),
    "mistral": (["<s>"], [], (["<s>", "[INST]"], ["[/INST]", " Oslo"])),
    "gpt-oss": (
        [],
        ["<text>"],
        (
            ["<start>", "user", "<message>"],
            ["<end>", "<start>", "assistant", "<channel>", "final", "<message>", "Oslo"],
        ),
    ),
    "glm": (["[gMASK]", "<sop>"], [], GLM_CHAT),
    "glm-without-start": (["[gMASK]", "<sop>"], [], GLM_CHAT),
}
FED["smollm-instruct"] = FED["qwen"]


def run(model, tokenizer, tokens):
    """The hidden states [layers, tokens, width], and each later token's log-probability."""
    ids = torch.tensor([tokenizer.get_vocab()[token] for token in tokens])
    output = model(ids[None], output_hidden_states=True)
    terms = output.logits[0, :-1].log_softmax(-1).gather(1, ids[1:, None])
    return torch.stack(output.hidden_states)[:, 0], terms


@pytest.mark.parametrize("name", FAMILIES)
def test_a_family_is_fed_what_it_was_trained_with(name, tmp_path):
    (start, stand_in, chat), saved = FED[name], save_family(FAMILIES[name], tmp_path)
    first = start + stand_in

    def assert_embeds(context, tokens, **entry):
        found = embed(tmp_path, ["Oslo"], [context], [-1], **entry)[0]
        assert_allclose(found, run(*saved, tokens)[0][-1, -1], atol=1e-4)

    def assert_answers(tokens, given, **entry):
        statements = ([*tokens, " is", " in", f" {answer}", "."] for answer in ANSWERS)
        scores = [float(run(*saved, each)[1][given - 1 :].sum()) for each in statements]
        found = ask(tmp_path, TEMPLATE, ["Oslo"], ANSWERS, **entry).iloc[0]
        assert found["answer"] == ANSWERS[scores.index(max(scores))]
        assert found["log_probability"] == pytest.approx(max(scores), abs=1e-3)

    assert_embeds("He lives in {name}", [*start, "He", " lives", " in", " Oslo"])
    assert_embeds("{name} is", [*first, "Oslo"])
    assert_answers([*first, "Oslo"], len(first))
    with Transformer().load_scorer(str(tmp_path), "cpu") as scorer:
        steered = mean_states(scorer, [Prompt(TEMPLATE, "Oslo", ANSWERS)])
    assert_allclose(steered[2, 0], run(*saved, [*first, "Oslo"])[0][2, -1], atol=1e-4)
    if chat:
        assert_embeds("{name} is", [*chat[0], "Oslo"], chat_template=True)
        assert_answers([*chat[0], *QUESTION, *chat[1]], 1, chat_template=True)


def test_a_start_token_that_the_context_writes_is_not_doubled(tmp_path):
    save_family(FAMILIES["gemma-it"], tmp_path)
    plain, written = (embed(tmp_path, ["Oslo"], [c]) for c in ("He {name}", "<bos>He {name}"))
    assert_allclose(plain, written)


@pytest.mark.parametrize(
    ("bos", "template", "config", "omitted", "tokens"),
    [
        ("<a>", "<a>{{ text }}", {}, ["<a>"], ["<a>"]),
        ("<a>", "<a>user {{ text }}<a>assistant", {}, [], ["<a>"]),
        ("<z>", "{{ text }}<z>", {}, [], ["<z>"]),
        ("<a>", "", {"model_type": "gemma4_text"}, ["<a>"], ["<a>"]),
        (None, "{{ bos_token }}", {"bos_token_id": 1}, [], ["<z>"]),
        (None, "", {"bos_token_id": None, "eos_token_id": [7, 1]}, [], ["<a>"]),
        (None, "", {"eos_token_id": [7, 8]}, [], ["<z>"]),
    ],
)
def test_the_rules_for_the_start(bos, template, config, omitted, tokens):
    start = Start((), bos, "<z>", template, config, {7: "<a>", 8: "<z>"})
    assert (list(start.omitted), list(start.tokens)) == (omitted, tokens)


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{{ raise_exception('No system turn') }}", "fails: No system turn.* Remove `chat_"),
        ("{{ messages[0].content + 1 }}", "fails: can only concatenate"),
        (turns("{{ m.role }}"), "drops or repeats"),
    ],
)
def test_a_template_that_cannot_be_used_is_explained(tmp_path, template, message):
    save_family(replace(FAMILIES["llama"], template=template), tmp_path)
    with pytest.raises(ModelError, match=message):
        ask(tmp_path, TEMPLATE, ["Oslo"], ANSWERS, chat_template=True)
    with pytest.raises(ModelError, match=message):
        embed(tmp_path, ["Oslo"], chat_template=True)


@pytest.mark.parametrize("architecture", ["bert", "gpt2"])
@pytest.mark.parametrize(
    ("clean", "spaced"),
    [
        (TEMPLATE, "{name} is in   {answer}."),
        ("{name} {answer} is", "{name} {answer}   is"),
        ("{name} in {answer}", "{name} in {answer}  "),
    ],
)
def test_spaces_around_an_answer_change_nothing(tiny, architecture, clean, spaced):
    forms = {answer: [f" {answer} "] for answer in ANSWERS}
    expected = ask(tiny(architecture), clean, ["Oslo"], ANSWERS)
    assert ask(tiny(architecture), spaced, ["Oslo"], forms).equals(expected)
    versions = [scoring_version(*each) for each in [(clean, "a"), (spaced, "a"), (clean, [" a"])]]
    assert versions == [1, 3, 3]


def test_do_lower_case_is_obeyed_and_the_ties_that_it_makes_are_named(tmp_path):
    saved = save_family(FAMILIES["llama"], tmp_path)
    (tmp_path / "sentence_bert_config.json").write_text('{"do_lower_case": true}')
    expected = run(*saved, ["<begin>", "he", " oslo"])[0][-1, -1]
    assert_allclose(embed(tmp_path, ["OSLO"], ["He {name}"], [-1])[0], expected, atol=1e-4)
    with pytest.warns(UserWarning, match="'Oslo' and 'OSLO' as the same tokens"):
        ask(tmp_path, TEMPLATE, ["He"], ["Oslo", "OSLO"])
    with warnings.catch_warnings(action="error"):
        ask(tmp_path, TEMPLATE, ["He"], {"Oslo": ["Oslo", "OSLO"], "He": ["He"]})


def test_mistrals_wrong_pattern_is_replaced(tmp_path):
    model, _ = save_family(FAMILIES["mistral"], tmp_path)
    many = [*WORDS, *map(str, range(100_000))]  # transformers checks only large vocabularies.
    tokenizer_of(FAMILIES["mistral"], many).save_pretrained(tmp_path)
    edit_json(tmp_path / "config.json", transformers_version="4.50.0")
    assert "{Lu}" in str(
        load_tokenizer(tmp_path, tmp_path, False).backend_tokenizer.pre_tokenizer.__getstate__()
    )
    with pytest.raises(ModelError, match="fix_mistral_regex=True"):
        embed(model, ["Oslo"], tokenizer=hf.AutoTokenizer.from_pretrained(tmp_path))


HYBRID = {"layer_types": ["linear_attention", "full_attention"] * 2}
HYBRID |= {f"linear_{key}_head_dim": 4 for key in ("key", "value")}
HYBRID |= {f"linear_num_{key}_heads": 2 for key in ("key", "value")}


@pytest.mark.parametrize(
    ("changes", "words", "chunk"),
    [({}, 100, 1), ({"model_type": "qwen3_5_text", "config": HYBRID}, 0, 64)],
)
def test_a_batch_counts_cached_prefixes_and_whole_chunks(tmp_path, changes, words, chunk):
    saved, held = save_family(replace(FAMILIES["llama"], **changes), tmp_path), []

    def note(model, given, named):
        rows, length = named["input_ids"].shape
        cache = named.get("past_key_values")
        held.append(rows * (max(length, chunk) + (cache.get_seq_length() if cache else 0)))

    # Each first word leaves a choice of second words, so that a prompt has many queries at once.
    parts = ["in", "is", "lives", "Oslo", "Peru", "Norway"]
    answers = [f"{a} {b} {c}" for a in parts for b in parts for c in parts[:2]]
    prompts = [Prompt("{name}" + " in" * words + " {answer}.", "Oslo", answers)] * 20
    with Transformer().load_scorer(str(tmp_path), "cpu") as scorer:
        scorer.model.register_forward_pre_hook(note, with_kwargs=True)
        reply = scorer.reply(prompts)[-1]
        assert scorer.model.batch_tokens / 2 < max(held) <= scorer.model.batch_tokens
    tokens = ["<begin>", "Oslo", *[" in"] * words, *(f" {w}" for w in reply.answer.split()), "."]
    assert reply.log_probability == pytest.approx(float(run(*saved, tokens)[1].sum()), rel=1e-4)


def test_a_template_in_the_processors_file_is_found(tmp_path):
    save_family(FAMILIES["llama"], tmp_path)
    expected = ask(tmp_path, TEMPLATE, ["Oslo"], ANSWERS, chat_template=True)
    file = tmp_path / "chat_template.jinja"
    file.with_suffix(".json").write_text(json.dumps({"chat_template": file.read_text()}))
    file.unlink()
    assert ask(tmp_path, TEMPLATE, ["Oslo"], ANSWERS, chat_template=True).equals(expected)
