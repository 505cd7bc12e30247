import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.models import real_tokenizer

from placeprobe import ModelError
from placeprobe.models.spans import find_spans

BERT, GPT2, T5 = "google-bert/bert-base-cased", "openai-community/gpt2", "google-t5/t5-small"
words = st.text("abcdeHRüéłİ京'-", min_size=1, max_size=8)


# The expected tokens are model-labelled.
@pytest.mark.parametrize(
    ("model", "context", "name", "tokens", "unknown", "straddles"),
    [
        (GPT2, "We met in {name}.", "Berlin", ["ĠBerlin"], False, False),
        (GPT2, "{name} is far", "London", ["London"], False, False),
        (GPT2, "We met in  {name}", "Berlin", ["ĠBerlin"], False, False),
        (GPT2, "She is {name}n", "India", ["ĠIndian"], False, True),
        (BERT, "A Parisian left {name}", "Paris", ["Paris"], False, False),
        (BERT, "We met in {name}", "Sa\u0303o Paulo", ["São", "Paulo"], False, False),
        (BERT, "We met in {name}", "ꙮ", ["[UNK]"], True, False),
        (T5, "We met in {name}", "京", ["<unk>"], True, False),
    ],
)
def test_cases(model, context, name, tokens, unknown, straddles):
    tokenizer = real_tokenizer(model)
    (span,) = find_spans(tokenizer, context, [name])
    assert tokenizer.convert_ids_to_tokens([span.ids[i] for i in span.positions]) == tokens
    assert (span.unknown, span.straddles) == (unknown, straddles)


def test_a_name_that_is_also_in_the_context():
    (span,) = find_spans(real_tokenizer(GPT2), "In Berlin or {name} or Berlin", ["Berlin"])
    assert span.positions == [3]


def test_a_name_that_leaves_no_token():
    with pytest.raises(ModelError, match="leaves no token"):
        find_spans(real_tokenizer(BERT), "We met in {name}", ["\u200d"])


@given(
    before=words,
    name=st.lists(words, min_size=1, max_size=3),
    after=words,
    form=st.sampled_from(["NFC", "NFD"]),
)
def test_the_span_spells_the_name(before, name, after, form):
    tokenizer = real_tokenizer(GPT2)
    context, typed = (
        unicodedata.normalize(form, t) for t in (f"{before} {{name}} {after}", " ".join(name))
    )
    (span,) = find_spans(tokenizer, context, [typed])
    spelt = tokenizer.decode([span.ids[i] for i in span.positions])
    assert spelt.replace(" ", "") == "".join(name)
    assert not span.straddles


@given(before=words, name=words, after=words)
def test_the_span_is_the_name_as_tokenized_alone(before, name, after):
    tokenizer = real_tokenizer(BERT)
    (span,) = find_spans(tokenizer, f"{before} {{name}} {after}", [name])
    assert [span.ids[i] for i in span.positions] == tokenizer(name)["input_ids"][1:-1]
