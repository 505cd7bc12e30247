"""The report of the toy study: results/nplm.md."""

from typing import Any

import numpy as np

from placeprobe.reporting.document import Block, Heading, Image, Table
from placeprobe.scoring.formats import NOTHING, beside, number, spread
from placeprobe.studies.nplm import figures
from placeprobe.studies.nplm.published import published
from placeprobe.studies.nplm.runs import TrainedExperiment, unit
from placeprobe.studies.nplm.steps.corpus import BUILT_IN

CAPTIONS = {
    figures.losses: "The training loss against its floor. Where one context has several next "
    "words, no model can reach 0.",
    figures.similarities: "The cosine of each watched pair over training. Bands span the seeds.",
    figures.heat_maps: "The cosines between rows of C. They are averaged over seeds.",
    figures.paths: "The path of each row of C, from ○ to ●. The first seed is shown.",
}


def nplm_report(runs: list[TrainedExperiment]) -> list[Block]:
    followed = [run for run in runs if run.facts["followed"]]
    close_ups = [r for r in followed if len(r.embeddings) == 1 or r.settings.corpus not in BUILT_IN]
    drawn = {
        figures.losses: runs,
        figures.similarities: [run for run in runs if run.facts["pairs"]],
        figures.heat_maps: followed,
        figures.paths: [run for run in followed if run.settings.embedding_size == 2],
    }
    return [
        Heading("Watching an embedding matrix learn", level=1),
        "The model of Bengio et al. (2003) predicts a word from the few before it. It looks each "
        "of those up in a matrix C, and nothing tells it which words are alike. Do words that play "
        "the same part, such as cat and dog, come to have similar rows?",
        "In parentheses are the figures of “Observing the Probabilities”, wherever an experiment "
        "has the settings of that text. With several seeds, a figure is their mean ± their "
        "standard deviation.",
        Heading("The experiments"),
        _settings(runs),
        Heading("After training"),
        _results(runs),
        *(Image(draw.__name__, draw(own), CAPTIONS[draw]) for draw, own in drawn.items() if own),
        *(block for run in close_ups for block in _close_up(run)),
        "Each trained C is in results/nplm/vectors, in word2vec's format. Give its path in "
        "the list of models to probe it.",
    ]


def _settings(runs: list[TrainedExperiment]) -> Table:
    rows = []
    for run in runs:
        s, facts, text = run.settings, run.facts, published(run)
        corpus = s.corpus
        if s.repeat_text > 1:
            corpus += f", joined {s.repeat_text} times"
        if s.copy_examples > 1:
            corpus += f", examples copied {s.copy_examples} times"
        sizes = [len(facts["vocabulary"]), facts["examples"], s.context_length, s.embedding_size]
        sizes += [s.hidden_units, s.weight_decay, s.steps, len(s.seeds)]
        parameters = beside(f"{facts['parameters']:,}", text.get("parameters"))
        rows.append([run.name, corpus, *(f"{size:,}" for size in sizes), parameters])
    header = ["Experiment", "Corpus", "Words", "Examples", "Context", "Embedding", "Hidden"]
    caption = (
        "cat-and-dog is “the cat sat on the mat the dog sat on the rug”. animals is 48 sentences "
        "of that pattern, of which the 8 with “fox slept” or “cow lay” are held out."
    )
    return Table(
        "experiments", caption, [*header, "Decay", "Steps", "Seeds", "Parameters"], rows, 2
    )


def _results(runs: list[TrainedExperiment]) -> Table:
    pairs = list(dict.fromkeys(tuple(pair) for run in runs for pair in run.facts["pairs"]))
    rows = []
    for run in runs:
        cells = {
            "floor": number(run.facts["floor"], 4),
            "train_loss": spread(run.by_seed["train_loss"], 4),
            "heldout_loss": spread(run.by_seed["heldout_loss"], 3),
            **{"/".join(pair): spread(run.final_similarity(*pair).tolist(), 3) for pair in pairs},
        }
        text = published(run)
        rows.append([run.name, *(beside(cell, text.get(key)) for key, cell in cells.items())])
    caption = (
        "Losses are cross-entropies without the penalty. The floor is the entropy of the next word "
        "given its context in the training text. The last columns are cosines between rows of C."
    )
    header = ["Experiment", "Floor", "Train loss", "Held-out loss", *map("/".join, pairs)]
    return Table("results", caption, header, rows)


def _close_up(run: TrainedExperiment) -> list[Block]:
    """Show the first seed, step by step and word by word."""
    steps, text = run.facts["steps"], published(run)
    shown = sorted({int(np.searchsorted(steps, steps[-1] * share)) for share in (0, 0.01, 0.1, 1)})
    curves: dict[str, Any] = {"loss": run.by_seed["loss"][0]}
    for example, chances in zip(run.facts["shown"], run.by_seed["chances"][0].T, strict=True):
        curves[f"{' '.join(example[:-1])} → {example[-1]}"] = chances
    curves |= {"/".join(pair): run.similarity(*pair)[0] for pair in run.facts["pairs"]}
    over_time = [
        [name, *(beside(number(curve[i], 4), text.get((name, steps[i]))) for i in shown)]
        for name, curve in curves.items()
    ]

    vocabulary, units, words = run.facts["vocabulary"], unit(run.embeddings[0]), []
    for word, gradient in zip(run.facts["followed"], run.by_seed["gradient"][0], strict=True):
        cosines, path = units @ units[vocabulary.index(word)], run.path(word)[0]
        cosines[vocabulary.index(word)] = -np.inf
        cells = {
            "nearest": number(float(cosines.max())),
            "moved": number(float(np.linalg.norm(path[-1] - path[0]))),
            "gradient": f"{gradient:.2g}",
        }
        nearest = vocabulary[cosines.argmax()] if len(vocabulary) > 1 else NOTHING
        compared = (beside(cell, text.get((key, word))) for key, cell in cells.items())
        words.append([word, nearest, *compared])
    return [
        Heading(f"Close up: {run.name}, seed {run.by_seed['seed'][0]:.0f}"),
        Table(
            "steps",
            "The loss, the probability of each true next word, and the cosine of each pair.",
            ["", *(f"Step {steps[i]:,}" for i in shown)],
            over_time,
        ),
        Table(
            "words",
            "Each row of C after training. A word that is never part of a context gets no "
            "gradient, so without weight decay its row stays where it started.",
            ["Word", "Nearest word", "Cosine", "Distance moved", "Gradient norm"],
            words,
            labels=2,
        ),
    ]
