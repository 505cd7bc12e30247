"""The shipped results, their files and their ranks."""

import gzip
import json
from functools import cache

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from support.project import REPOSITORY

from placeprobe.errors import ConfigError
from placeprobe.reporting.markup import markdown
from placeprobe.studies.bench import suite
from placeprobe.studies.bench.figures import training
from placeprobe.studies.bench.ranking import Leaderboard, TaskRanking
from placeprobe.studies.bench.report import leaderboard
from placeprobe.studies.bench.result import REFERENCES, ResultFile, references

SHIPPED = {each.result.label: each.result for each in references()}
FILE = next(REFERENCES.glob("*pythia-70m*"))


@cache
def datasets():
    return {name: entry.read() for name, entry in suite.DATASETS.items()}


def test_the_references_are_those_of_their_config():
    catalog = yaml.safe_load((REFERENCES / "references.yaml").read_bytes())["model_catalog"]
    models = {r.source: r for r in SHIPPED.values() if not r.is_baseline}
    assert {name: entry["revision"] for name, entry in catalog.items()} == {
        name: result.revision for name, result in models.items()
    }
    assert len(SHIPPED) == 12 and not any(r.notes or r.why_not_asked for r in SHIPPED.values())
    assert SHIPPED["Pythia-70M"].parameters == 70_426_624  # as its model card has it
    assert sum(path.stat().st_size for path in REFERENCES.iterdir()) < 3e6


def test_the_readmes_leaderboard_is_that_of_the_shipped_files():
    table = markdown(leaderboard(Leaderboard(list(SHIPPED.values()), datasets()), []))
    assert table.partition("\n\n")[2] in (REPOSITORY / "README.md").read_text("utf-8")


def edited(**changes):
    return gzip.compress(
        json.dumps(json.loads(gzip.decompress(FILE.read_bytes())) | changes).encode()
    )


def scored(task, first):
    scores = SHIPPED["BERT"].scores
    return scores | {task: [first, *scores[task][1:]]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (edited(suite=2), "is from version 2 of the suite"),
        (edited(places="0"), "was scored on other places"),
        (edited(scores={"cities_gps": [1.0]}), "is damaged.*its tasks are"),
        (edited(parameters=-1), "is damaged.*parameters"),
        (edited(scores=scored("cities_gps", -1.0)), "cities_gps has a score that no model can"),
        (edited(scores=scored("asked_country", 500.0)), "asked_country has a score that no model"),
        (edited(scores=scored("cities_gps", 1e308)), "cities_gps has a score that no model can"),
        (edited(scores=scored("countries_gps", 20_100.0)), "countries_gps has a score that no"),
        (edited(scores=scored("population", 1e308)), "population has a score that no model can"),
        (edited(scores=scored("within_country", -1e308)), "within_country has a score that no"),
        (edited(label="x" * 10**6), "label: it has 1,000,000 characters"),
        (edited(label="\x1b[2J"), "label: it holds the control character"),
        (edited(notes=["\x9b2J"]), "notes: 0: it holds the control character"),
        (edited(notes=["x"] * 10**5), "notes: List should have at most"),
        (edited(suite="\x1b" * 10**5), "is from version"),
        (edited(**{"\x1b" * 10**5: 1}), "is damaged"),
        (edited(scores={"\x1b" * 10**5: []}), "is damaged"),
        (FILE.read_bytes()[:-9], "is damaged"),
        (gzip.compress(b"[]"), "it names no suite"),
        (b"", "is damaged"),
    ],
    ids=range(20),
)
def test_a_file_that_cannot_be_compared_is_refused(tmp_path, content, message):
    (tmp_path / "a.bench").write_bytes(content)
    with pytest.raises(ConfigError, match=f"a.bench .*{message}") as refusal:
        ResultFile.read(tmp_path / "a.bench")
    assert str(refusal.value).isprintable() and len(str(refusal.value)) < 1000


@given(st.integers(10, FILE.stat().st_size - 1), st.integers(0, 7))
def test_no_flipped_bit_changes_a_score(tmp_path_factory, position, bit):
    content, path = bytearray(FILE.read_bytes()), tmp_path_factory.getbasetemp() / "flipped.bench"
    content[position] ^= 1 << bit
    path.write_bytes(content)
    try:
        assert ResultFile.read(path).result == SHIPPED["Pythia-70M"]
    except ConfigError as error:
        assert "is damaged" in str(error)


@settings(max_examples=8)
@given(st.lists(st.integers(0, 2), min_size=2, max_size=5))
def test_equals_share_a_rank_and_no_others(levels):
    event, base = suite.PROBED[2], SHIPPED["BERT"]
    errors = np.array(base.scores[event.name])
    results = [
        base.model_copy(update={"name": str(i), "scores": {event.name: list(errors + 500 * level)}})
        for i, level in enumerate(levels)
    ]
    ranking = TaskRanking.of(event, results, datasets()[event.dataset])
    for i, level in enumerate(levels):
        rank = ranking.paired.rank(str(i))
        assert (rank.best, rank.worst) == (
            1 + sum(other < level for other in levels),
            sum(other <= level for other in levels),
        )


def test_revisions_of_one_model_give_a_curve_in_the_order_of_their_steps():
    steps = {"step1000": "GPT-2", "step0": "Spelling alone", "step20": "Pythia-70M"}
    results = [
        SHIPPED["BERT"].model_copy(
            update={"name": tag, "tag": tag, "revision": tag, "scores": SHIPPED[like].scores}
        )
        for tag, like in steps.items()
    ]
    baselines = [each for each in SHIPPED.values() if each.is_baseline]
    ((_, figure),) = training(Leaderboard([*results, *baselines], datasets()))
    x, km = figure.axes[0].containers[0].lines[0].get_data()
    assert list(x) == [0, 20, 1000]
    assert km[2] == pytest.approx(np.mean(SHIPPED["GPT-2"].scores["cities_gps"]))


@pytest.mark.parametrize(
    ("sources", "sizes", "steps"),
    [
        (["a/Jupiter-7B", "a/Jupiter-13B"], [7, 7], []),
        (["./model", "./model"], [7, 13], []),
        (["run/epoch=1-step=500", "run/epoch=2-step=900"], [7, 7], [[500, 900]]),
        (["run/step500-epoch1", "run/step900-epoch1"], [7, 7], [[500, 900]]),
    ],
)
def test_only_one_models_checkpoints_are_joined(sources, sizes, steps):
    results = [
        SHIPPED["BERT"].model_copy(
            update={"name": f"{i}", "revision": f"{i}", "source": source, "parameters": size}
        )
        for i, (source, size) in enumerate(zip(sources, sizes, strict=True))
    ]
    baselines = [each for each in SHIPPED.values() if each.is_baseline]
    curves = training(Leaderboard([*results, *baselines], datasets()))
    assert [list(f.axes[0].containers[0].lines[0].get_xdata()) for _, f in curves] == steps
