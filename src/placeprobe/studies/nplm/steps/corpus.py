"""An experiment's texts: the two built-in ones, or the user's own."""

from collections import Counter
from collections.abc import Callable, Iterable
from itertools import product
from pathlib import Path

import numpy as np

from placeprobe.checksums import files_digest
from placeprobe.errors import ConfigError, suggest
from placeprobe.studies.nplm.settings import Experiment
from placeprobe.toy.corpus import Corpus, check_length, read_text, tokenize

BUILT_IN = ("cat-and-dog", "animals")
BUILT_IN_PAIRS = [("cat", "dog"), ("mat", "rug")]
RARE = "<unk>"

#: From a number of sentences to the order in which to join them.
Order = Callable[[int], Iterable[int]]


def own_texts(experiment: Experiment) -> list[str]:
    """Return the paths of the experiment's texts that are not built in."""
    return [s for s in (experiment.corpus, experiment.heldout) if s and s not in BUILT_IN]


def texts_digest(experiment: Experiment) -> list[str]:
    return [files_digest([Path(source).expanduser()]) for source in own_texts(experiment)]


def watched_pairs(experiment: Experiment) -> list[tuple[str, str]]:
    if experiment.pairs is None:
        return BUILT_IN_PAIRS if experiment.corpus in BUILT_IN else []
    return experiment.pairs


def load_corpus(experiment: Experiment, order: Order = range) -> Corpus:
    """Read and check an experiment's texts."""
    words, heldout = _words(experiment.corpus, experiment.lowercase, order)
    words *= experiment.repeat_text
    texts = {experiment.corpus: words}
    if experiment.heldout:
        heldout, _ = _words(experiment.heldout, experiment.lowercase, order)
        texts[experiment.heldout] = heldout
    for source, text in texts.items():
        check_length(source, text, experiment.context_length)
    if experiment.min_count > 1:
        common = {word for word, count in Counter(words).items() if count >= experiment.min_count}
        words, heldout = ([w if w in common else RARE for w in text] for text in (words, heldout))
    known = dict.fromkeys(words)
    for word in (word for pair in watched_pairs(experiment) for word in pair):
        if word not in known:
            raise ConfigError(
                f"pairs: {word!r} is not a word of {experiment.corpus}, or is rarer than "
                f"`min_count`. {suggest(word, known)}"
            )
    corpus = Corpus.of(words, heldout, experiment.context_length)
    copies = np.tile(corpus.examples, (experiment.copy_examples, 1))
    return Corpus(corpus.vocabulary, copies, corpus.heldout)


def _words(source: str, lowercase: bool, order: Order) -> tuple[list[str], list[str]]:
    """Return the words to train on, and the words that a built-in corpus holds out."""
    if source == "cat-and-dog":
        return tokenize("the cat sat on the mat the dog sat on the rug"), []
    if source == "animals":
        animals, verbs = ["cat", "dog", "fox", "cow"], ["sat", "lay", "slept"]
        things = ["mat", "rug", "sofa", "bed"]
        sentences = [f"the {a} {v} on the {t} ." for a, v, t in product(animals, verbs, things)]
        heldout = [s for s in sentences if "fox slept" in s or "cow lay" in s]
        kept = [s for s in sentences if s not in heldout]
        return " ".join(kept[i] for i in order(len(kept))).split(), " ".join(heldout).split()
    text = read_text(source)
    return tokenize(text.lower() if lowercase else text), []
