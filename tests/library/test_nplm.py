"""The toy language model against the figures of "Observing the Probabilities"."""

import numpy as np
import pytest

from placeprobe import ConfigError, ModelError
from placeprobe.config import load_config
from placeprobe.studies.nplm.runs import unit
from placeprobe.studies.nplm.settings import Experiment
from placeprobe.studies.nplm.steps.corpus import load_corpus
from placeprobe.studies.nplm.steps.experiment import run_experiment

EXPERIMENTS = load_config(local=False).nplm.experiments


def train(experiment):
    return run_experiment(experiment, experiment.seeds)


@pytest.mark.parametrize(
    ("name", "parameters", "loss", "cat_dog", "mat_rug"),
    [
        ("tiny", 256, 0.1415, 0.128, 0.226),
        ("seeds", 256, 0.1415, 0.310, -0.091),
        ("small", 174, 0.536, 0.940, 0.917),
        ("decay-0.001", 424, 0.542, 0.832, 0.693),
    ],
)
def test_the_published_figures(name, parameters, loss, cat_dog, mat_rug):
    record, embeddings = train(EXPERIMENTS[name])
    rows = dict(zip(record["vocabulary"], unit(embeddings).swapaxes(0, 1), strict=True))
    cosines = [(rows[a] * rows[b]).sum(axis=1).mean() for a, b in record["pairs"]]
    assert record["parameters"] == parameters
    found = [np.mean(record["by_seed"]["train_loss"]), *cosines]
    assert found == pytest.approx([loss, cat_dog, mat_rug], abs=0.005)


def test_the_floor():
    floors = [load_corpus(EXPERIMENTS[name]).floor() for name in ("tiny", "copied", "four-words")]
    assert floors == pytest.approx([2 * np.log(2) / 10, 2 * np.log(2) / 10, 0])


def test_a_word_that_is_never_context_gets_no_gradient():
    record, _ = train(Experiment(corpus="cat-and-dog", steps=5, seeds=[0]))
    gradients = dict(zip(record["followed"], record["by_seed"]["gradient"][0], strict=True))
    assert gradients.pop("rug") == 0 and min(gradients.values()) > 0


@pytest.mark.parametrize("batch_size", [4, 1024])
def test_a_seed_trains_alike_alone_and_in_a_stack(batch_size):
    experiment = Experiment(corpus="cat-and-dog", steps=50, batch_size=batch_size, direct=False)
    stacked, alone = (run_experiment(experiment, seeds) for seeds in ([0, 1, 2], [2]))
    assert stacked[1][2] == pytest.approx(alone[1][0], abs=1e-5)
    assert alone[0]["by_seed"]["loss"][0][-1] < alone[0]["by_seed"]["loss"][0][0] / 2


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"pairs": [["cat", "dgo"]]}, ConfigError, "'dgo' is not a word .* Did you mean 'dog'"),
        ({"context_length": 12}, ConfigError, "too short: it has 12 words"),
        ({"corpus": "absent.txt"}, ConfigError, "is not a file"),
        ({"rate": 1000, "steps": 20}, ModelError, "diverged"),
    ],
)
def test_mistakes(settings, error, message):
    with pytest.raises(error, match=message):
        train(Experiment(**{"corpus": "cat-and-dog"} | settings))
