"""`evaluate`, models in memory, estimators as probes, and maps."""

import copy
import threading

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
import torch
import transformers as hf
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from support.data import planted, towns
from support.models import real_tokenizer
from torch.nn.utils import prune

import placeprobe
from placeprobe import (
    ConfigError,
    ModelError,
    PlaceprobeError,
    ask,
    embed,
    evaluate,
    load_results,
    probe,
    read_places,
)
from placeprobe.places.sphere import astride_180, longitude_span, points_of
from placeprobe.reporting.maps import Frame

QUICK = {"controls": 1, "baselines": ["constant"], "splits": ["random"], "bootstrap": 50}
NAMES = ["Rome", "San Jose", "São Paulo"]
LOADERS = {"bert": hf.AutoModelForMaskedLM, "t5": hf.AutoModelForSeq2SeqLM}
FIJI = read_places("geonames-cities", min_population=500, where={"country": ["FJ", "TO", "WS"]})
TEMPLATE = (
    "<s>{{ strftime_now('%Y') }} User: {{ messages[0].content }}"
    "{% if add_generation_prompt %} Answer:{% endif %}"
)


def loaded(folder):
    loader = LOADERS.get(folder.name, hf.AutoModelForCausalLM)
    return loader.from_pretrained(folder), hf.AutoTokenizer.from_pretrained(folder)


@pytest.mark.parametrize("architecture", ["bert", "gpt2", "t5", "mamba"])
def test_a_model_in_memory_gives_the_vectors_of_its_folder(tiny, architecture):
    model, tokenizer = loaded(tiny(architecture))
    wrapped = torch.nn.Sequential(model).train()
    found = embed(wrapped, NAMES, tokenizer=tokenizer)
    np.testing.assert_allclose(found, embed(tiny(architecture), NAMES), atol=1e-5)


@pytest.mark.parametrize("architecture", ["bert", "gpt2"])
def test_training_goes_on_bit_for_bit(tiny, architecture):
    def state(model, tokenizer):
        modules = [(m.training, sorted(vars(m)), len(m._forward_hooks)) for m in model.modules()]
        return modules, model.config.to_dict(), tokenizer.backend_tokenizer.to_str()

    def train(between):
        model, tokenizer = loaded(tiny(architecture))
        model.train().get_input_embeddings().eval()
        optimiser = torch.optim.AdamW(model.parameters(), 0.01)
        batch = tokenizer(["He lives in Rome", "Paris"], padding=True, return_tensors="pt")
        torch.manual_seed(0)
        for _ in range(3):
            model(**batch, labels=batch["input_ids"]).loss.backward()
            before = copy.deepcopy(state(model, tokenizer))
            between(model, tokenizer)  # with gradients waiting, and dropout to come
            assert state(model, tokenizer) == before
            optimiser.step()
            optimiser.zero_grad()
        return model.state_dict()

    errors = []

    def measure(model, tokenizer):
        errors.append(evaluate(model, towns(), tokenizer, **QUICK).summary["value"][0])

    plain, watched = train(lambda *_: None), train(measure)
    assert all(torch.equal(plain[key], watched[key]) for key in plain)
    assert len(set(errors)) == 3


def test_an_owners_hooks_wrappers_and_layers_are_used_and_left_alone(tiny):
    class Merging(torch.nn.Identity):
        def train(self, mode=True):
            assert mode, "a layer of loralib would merge its weights here"
            return self

    class Recorder:
        def __init__(self):
            self.calls, self.lock = 0, threading.Lock()

        def note(self, *_):
            self.calls += 1

    model, tokenizer = loaded(tiny("gpt2"))
    body, recorder = model.train().transformer, Recorder()
    body.extra, body.config.return_dict = Merging(), False
    body.forward = torch.no_grad()(body.forward)
    body.h[0].register_forward_hook(recorder.note)
    prune.identity(body.h[1].mlp.c_fc, "weight")
    found = embed(model, NAMES, tokenizer=tokenizer)
    np.testing.assert_allclose(found, embed(tiny("gpt2"), NAMES), atol=1e-5)
    with pytest.raises(ConfigError, match="no layer 9") as _kept_as_jupyter_does:
        embed(model, NAMES, layers=[9], tokenizer=tokenizer)
    assert recorder.calls and sum(len(m._forward_hooks) for m in model.modules()) == 1
    assert all(m.training for m in model.modules()) and not body.config.return_dict
    with pytest.raises(ModelError, match="holds 2 models"):
        embed(torch.nn.ModuleList([model, copy.copy(model)]), NAMES, tokenizer=tokenizer)


@pytest.mark.parametrize("architecture", ["bert", "gpt2"])
@pytest.mark.parametrize("chat", [False, True])
def test_the_end_of_a_prompt_is_that_of_a_plain_pass(tiny, tmp_path, architecture, chat):
    model, tokenizer = loaded(tiny(architecture))
    tokenizer.chat_template = TEMPLATE if chat else None
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    expected = []
    for name in NAMES:
        text = f"<s>2025 User: Where is {name}? Answer:" if chat else f"Where is {name}?"
        ids = tokenizer(text, add_special_tokens=not chat, return_tensors="pt")["input_ids"]
        last = -2 if architecture == "bert" and not chat else -1
        expected.append(model(ids, output_hidden_states=True).hidden_states[-2][0, last].detach())
    options = {"layers": [-2], "pooling": "end", "chat_template": chat}
    found = embed(tmp_path, NAMES, ["Where is {name}?"], **options)
    np.testing.assert_allclose(found, np.stack(expected), atol=1e-4)


def test_a_chat_template_moves_the_name_and_must_be_there(tiny):
    model, tokenizer = loaded(tiny("gpt2"))
    with pytest.raises(ModelError, match="has no chat template"):
        embed(tiny("gpt2"), NAMES, chat_template=True)
    tokenizer.chat_template = TEMPLATE
    found = embed(model, NAMES, ["In {name}"], tokenizer=tokenizer, chat_template=True)
    expected = embed(tiny("gpt2"), NAMES, ["<s>2025 User: In {name} Answer:"])
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_unknown_tokens_are_warned_of():
    tokenizer = real_tokenizer("google-bert/bert-base-cased")
    sizes = {"hidden_size": 8, "num_hidden_layers": 3, "num_attention_heads": 1}
    model = hf.BertModel(hf.BertConfig(vocab_size=len(tokenizer), intermediate_size=8, **sizes))
    with pytest.warns(UserWarning, match="unknown token in 1 of 2 names, such as .'ᐃᖃᓗᐃᑦ'"):
        embed(model, ["Rome", "ᐃᖃᓗᐃᑦ"], tokenizer=tokenizer)


def test_an_estimator_is_a_probe():
    places, vectors = towns(), planted(towns())
    own = probe(vectors, places, probe=Lasso(alpha=0.5, max_iter=2000), controls=2)
    pd.testing.assert_frame_equal(own, probe(vectors, places, controls=2), rtol=1e-3)

    options = QUICK | {"tasks": ["gps", "within_country"]}
    scaled = evaluate(vectors, places, probe=make_pipeline(StandardScaler(), Ridge(3)), **options)
    expected = evaluate(vectors, places, ridge={"alphas": [3]}, **options)
    pd.testing.assert_frame_equal(scaled.summary, expected.summary, atol=1e-4, rtol=1e-4)
    assert evaluate(vectors, places, probe=SVR(), **QUICK).differences["value"][0] < -3000


def test_an_estimator_with_a_margin_finds_a_signal_in_a_small_region():
    towns = read_places("geonames-cities", where={"country": "DE"})
    vectors = torch.tensor(StandardScaler().fit_transform(points_of(towns)), requires_grad=True)
    model, constant = evaluate(vectors, towns, probe=SVR(), **QUICK).summary.query(
        "metric == 'km' and role != 'reference'"
    )["value"]
    assert model < constant / 4


def test_the_constant_is_the_same_under_any_estimator():
    own, usual = (
        evaluate(planted(towns()), towns(), probe=each, **QUICK).summary.query("role == 'baseline'")
        for each in (PLSRegression(), None)
    )
    pd.testing.assert_frame_equal(own, usual)


def test_a_classifier_is_seeded_and_left_unfitted():
    forest, catalog = RandomForestClassifier(5), {"land": {"column": "country", "kind": "class"}}
    options = QUICK | {"tasks": ["land"], "task_catalog": catalog, "probe": forest}
    first, second = (evaluate(planted(towns()), towns(), **options).summary for _ in range(2))
    pd.testing.assert_frame_equal(first, second)
    assert first["value"][0] > 0.8 and not hasattr(forest, "classes_")


def test_baselines_meet_partial_vectors_on_their_places():
    cities = read_places("geonames-cities", min_population=1e6)
    noise = np.random.default_rng(0).normal(size=(len(cities), 8))
    noise[cities["country"] != "CN"] = np.nan
    (pair,) = evaluate(noise, cities, **QUICK).differences.itertuples()
    assert abs(pair.value) < 30 and pair.n == (cities["country"] == "CN").sum()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"tasks": ["gsp"]}, "tasks: 'gsp' is unknown. Did you mean 'gps'"),
        ({"tasks": ["borders"]}, "borders cannot run on places"),
        ({"splits": ["contry"]}, "no dataset has a column 'contry'. Did you mean 'country'"),
        ({"probe": LogisticRegression()}, "Give a regressor"),
        ({"probe": Ridge}, r"as in Ridge\(\)"),
        ({"probe": "lasso"}, "not a scikit-learn estimator"),
        ({"fold": 3}, "fold: this argument is unknown"),
        ({"controls": -1}, "^controls: "),
    ],
)
def test_wrong_arguments(arguments, message):
    with pytest.raises(ConfigError, match=message):
        evaluate(planted(towns()), towns(), **arguments)


def test_the_configs_names_for_datasets_are_read(here):
    assert [len(read_places(name)) for name in ("large-cities", "countries")] == [564, 249]
    assert len(read_places("large-cities", min_population=1e7)) < 50
    towns().to_csv("cities", index=False)
    assert len(read_places("cities")) == len(towns())


def test_answers_must_be_given():
    with pytest.raises(ConfigError, match="answers: a list of texts was expected, and NoneType"):
        ask("gpt2", "{name} is in {answer}.", ["Rome"], None)


def test_what_is_missing_is_named(tiny, tmp_path):
    with pytest.raises(ModelError, match="tokenizer: a model in memory needs its own"):
        embed(loaded(tiny("gpt2"))[0], NAMES)
    with pytest.raises(PlaceprobeError, match="placeprobe run results/strict/summary"):
        load_results(tmp_path)


def test_a_result_shows_as_a_table_and_its_map_fits_fiji():
    vectors = planted(FIJI, noise=0.001)
    result, style = evaluate(vectors, FIJI, label="<b>", **QUICK), dict(mpl.rcParams)
    assert "<td>&lt;b&gt;</td>" in result._repr_html_()
    figure = result.map()
    assert figure._repr_png_().startswith(b"\x89PNG") and dict(mpl.rcParams) == style
    predicted, errors = figure.axes[:2]
    assert 175 < predicted.get_xlim()[0] < 180 < predicted.get_xlim()[1] < 192
    assert np.ptp(errors.collections[-1].get_offsets()[:, 0]) < 12
    assert errors.collections[-1].get_clim()[1] < 100
    legend = {text.get_text().strip() for text in predicted.get_legend().texts}
    assert legend == {"Fiji", "Tonga", "Samoa"}
    assert probe(vectors, FIJI, probe="ridge", controls=0)["value"][0] < 100
    assert not astride_180(towns()) and Frame.around(read_places("geonames-countries")) == Frame()


@given(st.floats(-180, 180), st.lists(st.tuples(st.floats(0, 150), st.floats(-90, 90)), min_size=1))
def test_a_frame_holds_its_places_wherever_they_lie(start, offsets):
    places = pd.DataFrame(offsets, columns=["longitude", "latitude"])
    width = np.ptp(places["longitude"])
    places["longitude"] = (places["longitude"] + start + 180) % 360 - 180
    west, east = longitude_span(places["longitude"])
    assert east - west == pytest.approx(width, abs=1e-6)
    frame = Frame.around(places)
    x = frame.x(places["longitude"])
    assert frame.west < x.min() and x.max() < frame.east < frame.west + 360
    assert places["latitude"].between(frame.south, frame.north).all()


def test_a_misspelt_dataset_gets_a_suggestion():
    with pytest.raises(ConfigError, match="Did you mean 'large-cities'"):
        placeprobe.read_places("large_cities")
