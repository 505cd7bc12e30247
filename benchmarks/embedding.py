"""Embedding the built-in cities in one context, against slower ways to the same vectors."""

from timing import report, timed  # isort: skip

import argparse
from functools import partial
from importlib.util import find_spec
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from transformers import AutoModel

from placeprobe import read_places
from placeprobe.arrays import Floats
from placeprobe.config import load_config
from placeprobe.models import forward
from placeprobe.models.fetch import fetch
from placeprobe.models.loading import Checkpoint
from placeprobe.models.matmul import linear
from placeprobe.models.spans import find_spans
from placeprobe.vectors.average import distinct
from placeprobe.vectors.pooling import pool
from placeprobe.vectors.transformer import Transformer

CONTEXT, UNIT = "He lives in {name}", "ms a sentence"


def load(name: str) -> Checkpoint:
    origin = load_config(local=False).model(name).origin
    assert origin
    return Checkpoint(fetch(origin).path)


def batched(model: Any, tokenizer: Any, names: list[str]) -> Floats:
    vectors, spans = np.zeros((len(names), 768)), find_spans(tokenizer, CONTEXT, names)
    for rows, block in forward.run_batches(model, spans, partial(pool, pooling="mean")):
        vectors[rows] = block[-4:].mean(0)
    return vectors


@torch.no_grad()
def one_by_one(model: Any, tokenizer: Any, names: list[str]) -> Floats:
    vectors = []
    for span in find_spans(tokenizer, CONTEXT, names):
        states = model(torch.tensor([span.ids]), output_hidden_states=True).hidden_states
        vectors.append(torch.stack(states[-4:])[:, 0, span.positions].mean((0, 1)))
    return np.stack(vectors)


def with_minicons(model: Any, names: list[str]) -> Floats:
    """In batches of 64 names of like length, its best case."""
    start, vectors = CONTEXT.index("{"), np.zeros((len(names), 768))
    order = np.argsort([len(model.tokenizer.tokenize(name)) for name in names])
    for rows in np.array_split(order, len(names) // 64):
        spans = [(CONTEXT.format(name=names[r]), (start, start + len(names[r]))) for r in rows]
        vectors[rows] = np.mean(model.extract_representation(spans, layer=[9, 10, 11, 12]), axis=0)
    return vectors


def matrix_rate() -> float:
    """The best FLOP/s of torch's, oneDNN's and numpy's float32 products."""
    a, b = torch.randn(2, 2048, 2048)
    ways = [lambda: a @ b, lambda: a.numpy() @ b.numpy(), lambda: linear(a, b)]
    return 2 * 2048**3 / min(timed(way)[0] for way in ways * 4)


def per_sentence(work: Any, names: list[str]) -> tuple[float, Floats]:
    seconds, vectors = timed(lambda: work(names))
    return 1000 * seconds / len(names), vectors


def bert(names: list[str], sample: int) -> None:
    source, some = load("bert"), slice(None, None, len(names) // sample)
    with source.running(Transformer(), "cpu") as model:
        ours, vectors = per_sentence(lambda n: batched(model, source.tokenizer, n), names)
    plain = AutoModel.from_pretrained(source.path).eval()
    slow, expected = per_sentence(lambda n: one_by_one(plain, source.tokenizer, n), names[some])
    report("BERT, one by one", slow, ours, UNIT, np.abs(vectors[some] - expected).max(), 1e-3)

    tokens = np.mean([len(span.ids) for span in find_spans(source.tokenizer, CONTEXT, names)])
    weights = sum(p.numel() for p in plain.encoder.parameters() if p.ndim == 2)
    rate, best = 2 * weights * tokens / (ours / 1000), matrix_rate()
    print(f"BERT: {rate / 1e9:.0f} of {best / 1e9:.0f} GFLOP/s, {rate / best:.0%}")

    if not find_spec("minicons"):
        print("BERT, minicons: not run. `pip install minicons` adds it.")
        return
    from minicons.cwe import CWE

    rival = CWE(source.path, device="cpu")
    slow, expected = per_sentence(lambda n: with_minicons(rival, n), names[some])
    # It finds a name by searching the tokens, so a few names get other vectors.
    gaps = np.abs(vectors[some] - expected).max(axis=1)
    report("BERT, minicons", slow, ours, UNIT, float(np.percentile(gaps, 95)), 1e-3)


def gpt2(names: list[str], sample: int) -> None:
    source, names = load("gpt2"), names[:: len(names) // sample]
    with source.running(Transformer(), "cpu") as model:
        ours, vectors = per_sentence(lambda n: batched(model, source.tokenizer, n), names)
        with patch.object(forward, "is_causal", return_value=False):
            whole, expected = per_sentence(lambda n: batched(model, source.tokenizer, n), names)
    report("GPT-2, whole sentences", whole, ours, UNIT, np.abs(vectors - expected).max(), 1e-3)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample", type=int, default=600, help="names for the slower ways")
    sample, cities = parser.parse_args().sample, distinct(read_places("geonames-cities")["name"])
    bert(cities, sample)
    gpt2(cities, 3 * sample)
