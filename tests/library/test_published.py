"""The paper's figures stand only beside its own experiment."""

import pytest
from support.project import TABLES

from placeprobe import read_places
from placeprobe.studies.paper.published import published
from placeprobe.workflow.launch import dry_run


def figure(quantity="gain", **changes):
    """Beside BERT's Lasso on the first dataset."""
    settings = {
        "models": ["bert"],
        "datasets": ["countries"],
        "tasks": ["gps"],
        "probes": ["lasso"],
    }
    paper = dry_run([TABLES], [], settings | changes).plan.studies["paper"].current()
    trial = paper.trials[0]
    return published(paper, paper.models[0].model, trial.dataset, quantity, trial)


def test_names_do_not_count(here):
    assert figure() == 0.394
    assert figure(datasets=["geonames-cities"]) == 0.454
    assert figure(probes=["linear"], probe_catalog={"linear": {"kind": "lasso"}}) == 0.394
    assert figure("real", controls=2) == 4944


@pytest.mark.parametrize(
    "change",
    [
        {"dataset_catalog": {"countries": {"source": "mine.csv"}}},
        {"dataset_catalog": {"countries": {"folds": 3}}},
        {"datasets": ["cities"], "dataset_catalog": {"cities": {"min_population": 1e6}}},
        {"contexts": ["In {name}"]},
        {"layers": [1]},
        {"controls": 2},
        {"probe_catalog": {"lasso": {"alpha": 0.1}}},
        {"model_catalog": {"bert": {"dtype": "bfloat16"}}},
        {"models": ["untrained:bert"]},
        {"common_places": True},
    ],
    ids=str,
)
def test_any_other_setting_does(here, change):
    read_places("geonames-countries").to_csv("mine.csv", index=False)
    assert figure(**change) is None
