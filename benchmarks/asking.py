"""Each large city's best of 249 countries, against minicons scoring every statement."""

from timing import report, timed  # isort: skip

import argparse
from functools import partial

import numpy as np
from minicons import scorer

import placeprobe
from placeprobe.config import load_config
from placeprobe.models.fetch import fetch

TEMPLATE = "{name} is a city in {answer}."
BATCH = 32


def with_minicons(peer: scorer.LMScorer, name: str, answers: list[str]) -> np.ndarray:
    """In batches of like length, its best case. Of a masked model it scores only the answer."""
    before, scores = (
        TEMPLATE.replace("{name}", name).partition(" {answer}")[0],
        np.zeros(len(answers)),
    )
    order = np.argsort([len(peer.tokenizer.tokenize(f" {answer}")) for answer in answers])
    for rows in np.array_split(order, len(answers) // BATCH):
        total = {"reduction": lambda terms: terms.sum(0).item()}
        if isinstance(peer, scorer.MaskedLMScorer):
            own, l2r = [answers[row] for row in rows], {"PLL_metric": "within_word_l2r"}
            scores[rows] = peer.conditional_score(
                [before] * len(rows), own, ["."] * len(rows), **total, **l2r
            )
        else:
            texts = [f"{before} {answers[row]}." for row in rows]
            scores[rows] = peer.sequence_score(texts, bos_token=True, **total)
    return scores


def measure(model: str, sample: int) -> None:
    cities = placeprobe.read_places("geonames-cities", min_population=1e6)
    countries = placeprobe.read_places("geonames-countries").set_index("country")["name"]
    answers, origin = list(countries), load_config(local=False).model(model).origin
    assert origin
    fast, found = timed(partial(placeprobe.ask, model, TEMPLATE, cities["name"], answers, "cpu"))
    right = (found["answer"] == cities["country"].map(countries)).sum()
    print(f"{model}: {right} of {len(cities)} right")

    is_masked, some = "bert" in model, found[:: len(found) // sample]
    peer = (scorer.MaskedLMScorer if is_masked else scorer.IncrementalLMScorer)(
        fetch(origin).path, "cpu"
    )
    type(peer.tokenizer).batch_encode_plus = type(peer.tokenizer).__call__  # Its former name.
    slow, scores = timed(lambda: np.array([with_minicons(peer, n, answers) for n in some["name"]]))
    # Its masked score lets each word of an answer see the later ones.
    same = ~some["answer"].str.contains(" ") if is_masked else some["answer"].notna()
    theirs = scores[np.arange(len(some)), [answers.index(answer) for answer in some["answer"]]]
    gap = np.abs(theirs - some["log_probability"])[same].max()
    agree = (np.array(answers)[scores.argmax(axis=1)] == some["answer"]).sum()
    print(f"{model}: its best answer is ours for {agree} of {len(some)}")
    report(f"{model}, minicons", slow / len(some), fast / len(found), "s a city", gap, 1e-3)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample", type=int, default=8, help="cities for minicons")
    parser.add_argument("models", nargs="*", default=["gpt2", "bert"])
    options = parser.parse_args()
    for name in options.models:
        measure(name, options.sample)
