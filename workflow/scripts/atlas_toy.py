"""Train the toy model on an atlas, and save its embedding matrix at each checkpoint."""

import torch

from placeprobe.files import write_json
from placeprobe.studies.atlas.steps.corpus import tokenize_with_names
from placeprobe.toy.corpus import Corpus, check_length, write_word2vec
from placeprobe.toy.model import Nplm
from placeprobe.toy.train import train
from placeprobe.workflow.job import making

with making(snakemake) as run:
    settings, last, losses = run.settings, max(run.settings.checkpoints), {}
    words = tokenize_with_names(run.corpus.read(run.variant), run.corpus.record()["mentioned"])
    check_length("The atlas", words, settings.context_length)
    corpus = Corpus.of(words, [], settings.context_length)
    model = Nplm(settings, len(corpus.vocabulary), settings.seeds)
    stops = {*settings.checkpoints, *range(0, last, max(1, last // 40))}
    for step, loss in train(model, torch.from_numpy(corpus.examples), settings, stops):
        losses[step] = float(loss[0])
        if step in settings.checkpoints:
            embeddings = model.embeddings[0].detach().numpy()
            write_word2vec(run.location(step), corpus.vocabulary, embeddings)
    curve = {"steps": list(losses), "loss": list(losses.values())}
    write_json(snakemake.output.record, {"objective": "next word", **curve, "megabytes": 0})
