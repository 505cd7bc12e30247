"""Vectors from no language model, which show what a score is worth."""

import hashlib
from collections.abc import Sequence

import numpy as np

from placeprobe.arrays import Floats
from placeprobe.vectors.source import Lookup


class Constant(Lookup):
    """The same vector for every name: a probe can only guess the average."""

    def vectors(self, names: Sequence[str]) -> Floats:
        return np.ones((len(names), 1))


class RandomVectors(Lookup):
    """Noise that is fixed for each name: a probe can only recognise a name that it has seen."""

    WIDTH = 768

    def vectors(self, names: Sequence[str]) -> Floats:
        seeds = (int.from_bytes(hashlib.sha256(name.encode()).digest()) for name in names)
        return np.stack([np.random.default_rng(s).standard_normal(self.WIDTH) for s in seeds])


class CharNgrams(Lookup):
    """Spelling alone: hashed character 1- to 4-grams, at unit length."""

    WIDTH = 2048

    def vectors(self, names: Sequence[str]) -> Floats:
        from sklearn.feature_extraction.text import HashingVectorizer

        hashing = HashingVectorizer(
            analyzer="char_wb", ngram_range=(1, 4), n_features=self.WIDTH, dtype=np.float32
        )
        return hashing.transform(names).toarray()
