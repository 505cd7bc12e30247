"""Each probe is compared with its counterpart in scikit-learn."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.neural_network import _multilayer_perceptron
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from placeprobe.probing.chance import stream
from placeprobe.probing.probes.lasso import Lasso
from placeprobe.probing.probes.mlp import Mlp
from placeprobe.probing.probes.mlp_torch import fit_stacked
from placeprobe.probing.probes.probe import Block, Fold
from placeprobe.probing.probes.ridge import Ridge, ridge

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def make_fold(rows=60, width=10, outputs=2, sets=3, classifies=False, number=0):
    random = np.random.default_rng(number)
    x = random.normal(3, 2, size=(rows + 15, width)).astype(np.float32)
    y = (x[:rows] - 3) @ random.normal(size=(width, outputs)) + random.normal(size=(rows, outputs))
    targets = np.stack([y, *(random.permutation(y) for _ in range(sets - 1))])
    return Fold(number, x[:rows], (targets > 0) * 1.0 if classifies else targets, x[rows:])


def fit(entry, folds, permutations=(0, 1, 2), seed=0, **block):
    return entry.for_task("gps").fit(folds, Block(seed, permutations, **block))


@pytest.mark.parametrize("shape", [(60, 10), (30, 50)])
def test_lasso(shape):
    fold = make_fold(*shape)
    (fitted,) = fit(Lasso(), [fold])
    for targets, predicted in zip(fold.targets, fitted.predictions, strict=True):
        model = linear_model.Lasso(0.5, max_iter=2000).fit(fold.train.astype(float), targets)
        assert_allclose(predicted, model.predict(fold.test.astype(float)), atol=1e-6)
    assert not fitted.at_limit.any()
    assert fit(Lasso(max_iter=1, alpha=0.01), [fold])[0].at_limit.all()


@given(rows=st.integers(4, 40), width=st.integers(1, 60), outputs=st.integers(1, 3))
def test_ridge(rows, width, outputs):
    fold, alphas = make_fold(rows, width, outputs, number=rows), Ridge().alphas
    found = ridge(fold.train, fold.targets, fold.test, alphas)
    for targets, predicted in zip(fold.targets, found, strict=True):
        model = make_pipeline(StandardScaler(), linear_model.RidgeCV(alphas))
        expected = model.fit(fold.train.astype(float), targets).predict(fold.test.astype(float))
        assert_allclose(predicted, expected.reshape(predicted.shape), atol=1e-6)


def test_ridge_on_constant_vectors_guesses_the_mean():
    targets = make_fold().targets
    predicted = ridge(np.full((60, 2), 0.1), targets, np.full((1, 2), 0.1), [1.0])
    assert_allclose(predicted, targets.mean(axis=1, keepdims=True))


@pytest.fixture
def same_batches(monkeypatch):
    """Give scikit-learn the batches that the torch back end draws for seed 0 and fold 0."""
    streams = {}

    def shuffle(rows, random_state):
        return streams.setdefault(random_state, stream("batches", 0, 0)).permutation(len(rows))

    monkeypatch.setattr(_multilayer_perceptron, "shuffle", shuffle)


@pytest.mark.parametrize("epochs", [1, 2, 3, 30])
@pytest.mark.parametrize(("classifies", "outputs"), [(False, 1), (False, 2), (True, 1)])
def test_the_mlp_follows_scikit_learn_step_by_step(same_batches, epochs, classifies, outputs):
    folds = [make_fold(outputs=outputs, classifies=classifies)]
    settings = {"max_epochs": epochs, "batch_size": 25, "l2": 0.1, "hidden_units": 20}
    (ours,), (theirs,) = (
        fit(Mlp(backend=backend, **settings), folds, classifies=classifies)
        for backend in ("torch", "sklearn")
    )
    assert_allclose(ours.predictions, theirs.predictions, atol=2e-4)
    assert ours.at_limit.all() and theirs.at_limit.all()


@pytest.mark.parametrize("classifies", [False, True])
def test_each_mlp_stops_when_scikit_learn_does(same_batches, classifies):
    folds = [make_fold(outputs=1 if classifies else 2, classifies=classifies)]
    settings = {"tolerance": 0.002 if classifies else 0.05, "l2": 1.0, "patience": 4}
    (ours,), (theirs,) = (
        fit(Mlp(backend=backend, **settings), folds, classifies=classifies)
        for backend in ("torch", "sklearn")
    )
    assert ours.iterations.tolist() == theirs.iterations.tolist()
    assert len(set(ours.iterations)) > 1 and not ours.at_limit.any()
    assert_allclose(ours.predictions, theirs.predictions, atol=2e-3)


def test_with_their_own_batches_the_back_ends_agree_within_noise():
    fold = make_fold(rows=300, sets=1)
    fold = Fold(0, fold.train, fold.targets, fold.train)

    def errors(backend):
        entry = Mlp(backend=backend, max_epochs=60)
        fits = (fit(entry, [fold], [0], seed)[0] for seed in range(6))
        return np.array([((fitted.predictions - fold.targets) ** 2).mean() for fitted in fits])

    ours, theirs = errors("torch"), errors("sklearn")
    assert abs(ours.mean() - theirs.mean()) < theirs.std()


@pytest.mark.parametrize("entry", [Lasso(), Ridge(), Mlp(max_epochs=80, batch_size=25)])
def test_the_block_does_not_change_a_fit(entry):
    fold = make_fold()
    (together,) = fit(entry, [fold])
    (alone,) = fit(entry, [Fold(0, fold.train, fold.targets[2:], fold.test)], [2])
    assert_allclose(alone.predictions[0], together.predictions[2], atol=1e-4)


@pytest.mark.parametrize(
    "device",
    [
        "cpu",
        pytest.param(
            "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
        ),
    ],
)
def test_stacked_folds_equal_separate_ones(device):
    folds, entry = [make_fold(number=n) for n in range(3)], Mlp(tolerance=0.2, batch_size=25)
    stacked = fit_stacked(entry, folds, Block(0, (0, 1, 2)), torch.device(device))
    for together, alone in zip(stacked, fit(entry, folds), strict=True):
        assert together.iterations.tolist() == alone.iterations.tolist()
        assert_allclose(together.predictions, alone.predictions, atol=1e-3)
