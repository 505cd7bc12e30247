"""One experiment: train, and record what its report shows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from placeprobe.arrays import Floats
from placeprobe.studies.nplm.settings import Experiment
from placeprobe.studies.nplm.steps.corpus import load_corpus, watched_pairs
from placeprobe.toy.model import Nplm
from placeprobe.toy.train import mean_loss, train

#: Up to this many words, every vector is recorded during training. With more words, only the
#: vectors of the watched pairs are.
FEW_WORDS = 20
SHOWN_EXAMPLES = 10


def run_experiment(experiment: Experiment, seeds: Sequence[int]) -> tuple[dict[str, Any], Floats]:
    """Train a block of seeds. Return their record, and their C [seeds, words, embedding size]."""
    corpus = load_corpus(experiment, _shuffled)
    vocabulary, pairs = corpus.vocabulary, watched_pairs(experiment)
    examples, heldout = torch.from_numpy(corpus.examples), torch.from_numpy(corpus.heldout)
    followed = vocabulary if len(vocabulary) <= FEW_WORDS else sorted(set().union(*pairs))
    rows = [vocabulary.index(word) for word in followed]
    shown = torch.tensor(list(dict.fromkeys(map(tuple, examples[:100].tolist())))[:SHOWN_EXAMPLES])

    model = Nplm(experiment, len(vocabulary), seeds)
    spaced = np.linspace(0, experiment.steps, 101).round().astype(int).tolist()
    steps = sorted({*spaced, *range(min(10, experiment.steps))})
    curves: dict[str, list[torch.Tensor]] = {"loss": [], "vectors": [], "chances": []}
    for _, loss in train(model, examples, experiment, steps):
        chances = model.logits(shown[:, :-1]).softmax(2)[:, torch.arange(len(shown)), shown[:, -1]]
        for name, values in zip(curves, (loss, model.embeddings[:, rows], chances), strict=True):
            curves[name].append(values.detach())

    gradient = torch.zeros_like(model.embeddings)
    for part in examples.split(512):
        share = model.loss(part).sum() * len(part) / len(examples)
        gradient += torch.autograd.grad(share, model.embeddings)[0]
    heldout_loss = mean_loss(model, heldout).tolist() if len(heldout) else [None] * len(seeds)
    record = {
        "vocabulary": vocabulary,
        "examples": len(examples),
        "parameters": model.size(),
        "floor": corpus.floor(),
        "pairs": pairs,
        "followed": followed,
        "shown": [[vocabulary[word] for word in example] for example in shown.tolist()],
        "steps": steps,
        "by_seed": {
            "seed": list(seeds),
            "train_loss": mean_loss(model, examples).tolist(),
            "heldout_loss": heldout_loss,
            "gradient": gradient[:, rows].norm(dim=2).tolist(),
            **{name: torch.stack(values, dim=1).tolist() for name, values in curves.items()},
        },
    }
    return record, model.embeddings.detach().numpy()


def _shuffled(count: int) -> list[int]:
    return torch.randperm(count, generator=torch.Generator().manual_seed(0)).tolist()
