"""Training the toy model from scratch on an atlas."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch

from placeprobe.studies.atlas.settings import AtlasToy
from placeprobe.studies.atlas.steps.mentions import tokenize_with_names
from placeprobe.studies.nplm.steps.corpus import Corpus, check_length
from placeprobe.studies.nplm.steps.export import write_word2vec
from placeprobe.studies.nplm.steps.model import Nplm
from placeprobe.studies.nplm.steps.train import train


def train_toy(text: str, names: Iterable[str], settings: AtlasToy, folder: Path) -> dict[str, Any]:
    """Leave C in `folder/checkpoint-STEP.txt` for each step, and give the training's record."""
    words = tokenize_with_names(text, names)
    check_length("The atlas", words, settings.context_length)
    corpus = Corpus.of(words, [], settings.context_length)
    model, last = Nplm(settings, len(corpus.vocabulary), settings.seeds), max(settings.checkpoints)
    stops = {*settings.checkpoints, *range(0, last, max(1, last // 40))}
    losses = {}
    for step, loss in train(model, torch.from_numpy(corpus.examples), settings, stops):
        losses[step] = float(loss[0])
        if step in settings.checkpoints:
            embeddings = model.embeddings[0].detach().numpy()
            write_word2vec(folder / f"checkpoint-{step}.txt", corpus.vocabulary, embeddings)
    return {
        "objective": "next word",
        "steps": list(losses),
        "loss": list(losses.values()),
        "megabytes": 0,
    }
