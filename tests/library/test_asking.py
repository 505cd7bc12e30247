"""Best answers against a plain pass over each statement, and the edits against their aims."""

import math

import numpy as np
import pytest
import torch
import transformers as hf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support.data import planted, towns
from support.models import real_tokenizer

from placeprobe import ConfigError, ModelError, ask, embed, read_places
from placeprobe.asking.questions import WORDINGS, Question
from placeprobe.asking.quiz import quiz
from placeprobe.models.prompts import Prompt
from placeprobe.models.search import Search, Statement, with_endings
from placeprobe.places.sphere import points_of
from placeprobe.probing.probes.ridge import Ridge
from placeprobe.studies.steer.steps.edits import SHIFTS, LayerStates, edit_of
from placeprobe.studies.steer.steps.hooks import mean_states, steered
from placeprobe.vectors.transformer import Transformer

NAMES = ["Lagos", "Rome", "San Jose", "Łódź", "Bissau", "Rome"]
ANSWERS = ["Nigeria", "Niger", "Guinea", "Guinea-Bissau", "Guyana", "Paris", "San Jose", "San Rome"]
CITY = "{name} is a city in {answer}."


@torch.no_grad()
def plain_score(model, tokenizer, template, name, answer):
    """One statement at a time. A masked answer's tokens are found by counting."""
    before, after = template.replace("{name}", name).split("{answer}")
    if "Masked" not in type(model).__name__:
        own = tokenizer(before + answer + after, add_special_tokens=False)["input_ids"]
        ids = torch.tensor([[tokenizer.bos_token_id, *own]])
        return -float(model(input_ids=ids, labels=ids).loss) * len(own)
    ids = tokenizer(before + answer + after, return_tensors="pt")["input_ids"]
    start, end = (1 + len(tokenizer.tokenize(t)) for t in (before.rstrip(), before + answer))
    own = list(range(start, end))
    masked, total = ids.clone(), 0.0
    masked[0, own] = tokenizer.mask_token_id
    for i in own:
        total += float(model(input_ids=masked).logits[0, i].log_softmax(0)[ids[0, i]])
        masked[0, i] = ids[0, i]
    return total


def loaded(source, masked):
    loader = hf.AutoModelForMaskedLM if masked else hf.AutoModelForCausalLM
    return loader.from_pretrained(source, dtype=torch.float32), hf.AutoTokenizer.from_pretrained(
        source
    )


def assert_plain(source, masked, template, names, answers):
    model, tokenizer = loaded(source, masked)
    scores = np.array(
        [[plain_score(model, tokenizer, template, n, a) for a in answers] for n in names]
    )
    found = ask(source, template, names, answers)
    assert found["name"].tolist() == names
    assert found["answer"].tolist() == [answers[best] for best in scores.argmax(axis=1)]
    assert_allclose(found["log_probability"], scores.max(axis=1), atol=1e-3)


@pytest.mark.parametrize("template", [CITY, "{answer} has {name}", "In {name} {answer} is near"])
@pytest.mark.parametrize("architecture", ["bert", "gpt2", "llama", "mixtral", "mamba"])
def test_best_answers_equal_a_plain_pass(tiny, architecture, template):
    for answers in (ANSWERS, ANSWERS[:5], ["Guinea-Bissau"]):
        assert_plain(tiny(architecture), architecture == "bert", template, NAMES[2:], answers)


@pytest.mark.parametrize("source", ["distilbert/distilgpt2", "distilbert/distilbert-base-cased"])
def test_so_do_a_real_models_among_answers_that_begin_alike(source):
    real_tokenizer(source)
    answers = [*ANSWERS[:5], "Equatorial Guinea", "the United States", "the United Kingdom"]
    names = ["Lagos", "Bissau", "Niamey", "Chicago"]
    assert_plain(source, "bert-" in source, CITY, names, answers)
    assert_plain(source, "bert-" in source, CITY, names, answers[:4])


@given(st.lists(st.lists(st.integers(0, 3), min_size=1, max_size=4), min_size=1), st.integers(1, 5))
def test_the_search_finds_the_best_of_any_statements(rows, at_once):
    def term(before, token):
        return -float(hash((*before, token)) % 7)

    search = Search([Statement(tuple(r), range(len(r))) for r in rows], lambda s, n: (s.ids[:n], n))
    while branches := search.take(at_once):
        for branch in branches:
            search.tell(branch, np.array([term(branch.query[0], token) for token in range(4)]))
    totals = [sum(term(row[:i], token) for i, token in enumerate(row)) for row in rows]
    assert (search.best, -search.loss) == (np.argmax(totals), max(totals))


def test_a_longer_answer_can_win_where_the_template_ends_in_it():
    real_tokenizer(source := "distilbert/distilgpt2")
    model, tokenizer = loaded(source, masked=False)
    template = "The word is {name}. I repeat, the word is {answer}"
    answers = ["Guinea", "Guinea-Bissau", "Guyana"]
    found = ask(source, template, answers, answers)
    assert found["answer"].tolist() == answers

    def chance(name, answer):
        return math.exp(plain_score(model, tokenizer, template, name, answer))

    expected = [chance(name, name) for name in answers]
    expected[0] -= chance("Guinea", "Guinea-")
    assert_allclose(found["log_probability"], np.log(expected), atol=1e-3)


@given(st.sets(st.lists(st.integers(0, 2), min_size=1, max_size=3).map(tuple), min_size=1))
def test_statements_that_begin_one_another_never_share_a_text(rows):
    """So their chances add up to at most 1, and the search finds the largest."""

    def terms(before):
        return np.log(np.random.default_rng([*before, len(before)]).dirichlet(np.ones(3)))

    def chance(row):
        return math.exp(sum(terms(row[:i])[token] for i, token in enumerate(row)))

    rows = sorted(rows)
    longer = [{other[: len(row) + 1] for other in rows if other[: len(row)] == row} for row in rows]
    chances = [chance(r) - sum(map(chance, own - {r})) for r, own in zip(rows, longer, strict=True)]
    statements = with_endings([Statement(row, range(len(row))) for row in rows])
    search = Search(statements, lambda each, done: (each.ids[:done], done))
    while branches := search.take(2):
        for branch in branches:
            search.tell(branch, terms(branch.query[0]))
    assert sum(chances) <= 1 + 1e-9 and math.exp(-search.loss) == pytest.approx(max(chances))


def test_an_answer_scores_its_best_form_and_a_model_in_memory_is_left_alone(tiny):
    model, tokenizer = loaded(tiny("gpt2"), masked=False)
    forms = {"a": ["Nigeria", "Paris"], "b": ["Niger", "Guinea"]}
    found = ask(model.train(), CITY, NAMES, forms, tokenizer=tokenizer)
    alone = ask(tiny("gpt2"), CITY, NAMES, [*forms["a"], *forms["b"]])
    assert found["answer"].tolist() == ["a" if a in forms["a"] else "b" for a in alone["answer"]]
    assert_allclose(found["log_probability"], alone["log_probability"], atol=1e-4)
    assert model.training and not model.lm_head._forward_pre_hooks


def test_in_a_chat_the_statement_is_the_reply_to_itself_with_a_gap(tiny):
    model, tokenizer = loaded(tiny("gpt2"), masked=False)
    tokenizer.chat_template = "<s>Q: {{ messages[0].content }} A: {{ messages[1].content }}</s>"
    found = ask(model, CITY, ["Rome"], ["Niger"], tokenizer=tokenizer, chat_template=True)
    whole = "Q: Rome is a city in .... A: " + CITY
    assert math.isclose(
        found["log_probability"][0],
        plain_score(model, tokenizer, whole, "Rome", "Niger"),
        rel_tol=1e-5,
    )


@pytest.mark.parametrize(
    ("model", "arguments", "error", "message"),
    [
        ("roberta", {}, ModelError, "no trained head"),
        ("t5", {}, ModelError, "encoder-decoder"),
        ("char-ngrams", {}, ModelError, "predicts no words"),
        ("gpt2", {"template": "{name} is here"}, ConfigError, "must hold {name} and {answer}"),
        ("gpt2", {"answers": "Italy"}, ConfigError, "answers: a list of texts was expected"),
        ("gpt2", {"answers": {"a": ["x"], "b": ["x"]}}, ConfigError, "stands for both"),
        ("bert", {"template": "x" * 100 + CITY}, ModelError, "takes at most 96"),
    ],
)
def test_what_cannot_be_asked(tiny, model, arguments, error, message):
    given = {"template": CITY, "names": NAMES, "answers": ANSWERS} | arguments
    with pytest.raises(error, match=message):
        ask(model if "-" in model else tiny(model), **given)


def test_answers_that_read_alike_are_refused():
    real_tokenizer(source := "distilbert/distilbert-base-cased")
    with pytest.raises(ModelError, match="as the same tokens"):
        ask(source, CITY, ["Nairobi"], ["ኬንያ", "ኢትዮጵያ"])


def test_a_model_whose_blocks_are_parts_of_layers_is_not_steered(tiny):
    config = hf.XLMConfig(vocab_size=400, emb_dim=16, n_layers=3, n_heads=2)
    folder = tiny("bert").with_name("xlm")
    hf.XLMWithLMHeadModel(config).save_pretrained(folder)
    hf.AutoTokenizer.from_pretrained(tiny("bert")).save_pretrained(folder)
    with (
        Transformer().load_scorer(str(folder), "cpu") as scorer,
        pytest.raises(ModelError, match="does not pass each layer to one block"),
    ):
        mean_states(scorer, [Prompt(CITY, "Rome", ANSWERS)])


def test_the_built_in_questions():
    countries = read_places("geonames-countries")
    row = {name: row for row, name in countries["name"].items()}
    truths = {name: quiz(name, Question(), countries).truths[row["Portugal"]] for name in WORDINGS}
    assert list(truths.values()) == [["Portugal"], ["Europe"], ["Lisbon"], ["Spain"]]
    asked = quiz("neighbours", Question(), countries)
    assert asked.forms["United States"][0] == "the United States"
    assert asked.names("{name} is")[row["The Netherlands"]] == "The Netherlands"
    assert asked.barred("In {name}")["the United States"] == "United States"
    german = Question(templates=["{name} in {answer}"], forms={"DE": ["Deutschland"]})
    assert quiz("country", german, towns()).forms["Germany"] == ["Deutschland"]


@pytest.fixture(params=["gpt2", "bert", "llama", "mamba"])
def scorer(request, tiny):
    with Transformer().load_scorer(str(tiny(request.param)), "cpu") as found:
        yield found


def test_hooks_read_the_layers_and_strength_0_changes_nothing(scorer):
    prompts = [Prompt("In {name} {answer}.", name, ANSWERS) for name in NAMES]
    states = mean_states(scorer, prompts)
    if type(scorer).__name__ == "Causal":  # Both have the start token then.
        expected = embed(scorer.name, NAMES, ["<s>In {name}"], [2])
        assert_allclose(states[2], expected, atol=1e-4)
    plain = scorer.reply(prompts)
    assert steered(scorer, prompts, 1, lambda place, state: -state, 0) == plain
    assert steered(scorer, prompts, 1, lambda place, state: -state[::-1], 2) != plain


def test_swapping_embeddings_gives_the_other_names_answer(scorer):
    rome, paris = (Prompt("In {name} is {answer}.", name, ANSWERS) for name in ("Rome", "Paris"))
    states = mean_states(scorer, [rome, paris])[0]
    (found,) = steered(scorer, [rome], 0, lambda place, state: states[1] - states[0], 1)
    (expected,) = scorer.reply([paris])
    assert found.answer == expected.answer
    if type(scorer).__name__ == "Masked":  # A causal model's score has the name's own term too.
        assert math.isclose(found.log_probability, expected.log_probability, rel_tol=1e-4)


@pytest.fixture
def ground():
    places = towns(40).sample(frac=1, random_state=0)
    return LayerStates(
        planted(places, width=30, noise=0.3), points_of(places), np.arange(100, 110), 0
    )


def test_the_shifts(ground):
    states, points = ground.training
    shifts = {kind: shift(ground) for kind, shift in SHIFTS.items()}
    assert_allclose(
        shifts["map"], ground.displacements @ LinearRegression().fit(points, states).coef_.T
    )
    assert_allclose(shifts["random"] @ shifts["random"].T, shifts["map"] @ shifts["map"].T)
    assert not np.allclose(shifts["random"], shifts["map"], atol=0.5)
    assert np.linalg.norm(shifts["permuted"]) < np.linalg.norm(shifts["map"]) / 3
    probe = make_pipeline(StandardScaler(), RidgeCV(Ridge().alphas)).fit(states, points)
    assert_allclose(
        probe.predict(ground.states[:10] + shifts["probe"]), ground.points[100:110], atol=1e-5
    )


def test_after_erasing_a_linear_probe_does_no_better_than_the_constant(ground):
    (states, points), edit = ground.training, edit_of("erase", ground)
    erased = np.array([state + edit(0, state) for state in states])
    before, after = (LinearRegression().fit(x, points).score(x, points) for x in (states, erased))
    assert before > 0.9 and abs(after) < 1e-6
