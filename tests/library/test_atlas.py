"""The atlas study's corpus and its fine-tuning."""

import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

from placeprobe import embed, read_places
from placeprobe.models.loading import Checkpoint
from placeprobe.studies.atlas.settings import AtlasText, FineTuning
from placeprobe.studies.atlas.steps import finetune as tuning
from placeprobe.studies.atlas.steps.corpus import (
    make_corpora,
    name_pattern,
    state_facts,
    tokenize_with_names,
    withhold,
)

COUNTRIES = read_places("geonames-countries")
CITIES = read_places("geonames-cities", min_population=1_000_000)
PLACES = pd.concat([COUNTRIES, CITIES], ignore_index=True)


def atlas(seed=0, sentences=4000, text=None):
    return make_corpora([COUNTRIES, CITIES], text, AtlasText(0.2, sentences, seed))


@pytest.mark.parametrize("seed", range(3))
def test_no_unmentioned_name_occurs_in_either_corpus(seed):
    corpora, (countries, cities) = atlas(seed), withhold(COUNTRIES, CITIES, 0.2, seed)
    hidden = set(COUNTRIES["country"]) - set(countries["country"])
    assert 0.2 <= len(hidden) / len(COUNTRIES) < 0.3 and not hidden & set(cities["country"])
    unmentioned = set(PLACES["name"]) - set(corpora.mentioned)
    assert unmentioned >= set(PLACES["name"][PLACES["country"].isin(hidden)])
    text = corpora.real + corpora.shuffled
    for name in (name for name in unmentioned if name in text):  # as Oman is in Omani
        assert not re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text), name
    assert not re.search(r"\d", name_pattern(corpora.mentioned).sub("", text))


def test_the_facts_are_true():
    facts = set(state_facts(COUNTRIES, CITIES))
    assert facts >= {
        ("border", ("France", "Italy")),
        ("three borders", ("Switzerland", "France", "Italy")),
        ("country", ("Rome", "Italy")),
        ("near", ("Tokyo", "Yokohama")),
        ("compass", ("Spain", "Portugal", "east")),
        ("compass", ("Wallis and Futuna", "Samoa", "west")),
    }
    assert ("border", ("France", "Portugal")) not in facts


def test_the_control_keeps_the_words_and_loses_the_facts():
    corpora, pattern = atlas(), name_pattern(PLACES["name"])
    real, shuffled = corpora.real, corpora.shuffled
    assert pattern.sub("X", real) == pattern.sub("X", shuffled)
    assert Counter(pattern.findall(real)) == Counter(pattern.findall(shuffled))
    assert len(set(real.splitlines()) & set(shuffled.splitlines())) < 100


def test_a_users_own_text():
    corpora = atlas(text="From New York City to  Rome.\n\nRomeo left Papua New Guinea")
    assert corpora.mentioned == ["New York City", "Papua New Guinea", "Rome"]
    words = tokenize_with_names(corpora.real, corpora.mentioned)
    assert words == [
        "From",
        "New_York_City",
        "to",
        "Rome",
        ".",
        "Romeo",
        "left",
        "Papua_New_Guinea",
    ]


@pytest.mark.parametrize(("architecture", "objective"), [("bert", "masked"), ("gpt2", "causal")])
def test_fine_tuning_learns_and_resumes(tiny, tmp_path, monkeypatch, architecture, objective):
    lines = atlas(sentences=64).real.splitlines()

    def run(folder):
        start, settings = Checkpoint(str(tiny(architecture))), FineTuning([0, 10, 24], 8, 0.01, 0)
        return tuning.finetune(start, lines, tmp_path / folder, settings, "cpu")

    whole = run("whole")
    assert whole["objective"] == objective and whole["loss"][-1] < whole["loss"][0]
    untouched, start, end = (
        embed(folder, ["Rome", "San Jose"])
        for folder in (tiny(architecture), *(tmp_path / f"whole/checkpoint-{n}" for n in (0, 24)))
    )
    assert np.array_equal(untouched, start) and not np.allclose(start, end, atol=0.01)

    def crash(self, args, state, control, **_):
        if state.global_step == 15:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(tuning._Checkpoints, "on_step_begin", crash)
        run("crashed")
    (tmp_path / "crashed/checkpoint-24").mkdir()  # as a crash while saving leaves it
    assert run("crashed")["resumed_from"] == 10
    ends = (tmp_path / name / "checkpoint-24/model.safetensors" for name in ("whole", "crashed"))
    torch.testing.assert_close(*map(load_file, ends))
