"""Static word vectors."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from pydantic import Field

from placeprobe.arrays import Floats
from placeprobe.errors import Caution, ConfigError, ModelError, reason
from placeprobe.vectors.source import Lookup
from placeprobe.vectors.word_files import OtherFormat, Words, is_pickle, read_words

SEPARATORS = ("_", " ", "-")
#: As in ENTITY/Rome, /c/en/rome and en:Rome.
NAMESPACE = re.compile(r".*[/:]")


class Static(Lookup):
    lowercase: bool = False
    separator: str | None = None  # between the words of a phrase; by default what finds the most
    prefix: str | None = Field(default=None, exclude_if=lambda prefix: prefix is None)
    trust_remote_code: bool = Field(default=False, exclude=True)

    def check(self, path: str) -> None:
        if self.trust_remote_code or not Path(path).is_file():
            return
        with _reading(path):
            is_pickled = is_pickle(Path(path))
        if is_pickled:
            raise ConfigError(  # A ModelError would let an optional model be skipped.
                f"{path} is in gensim's own format, a pickle, and opening it can run any code. If "
                "you trust where it came from, give it an entry in `model_catalog` with "
                "`trust_remote_code: true`. Otherwise ask for the vectors in word2vec's format."
            )

    def vectors(self, path: str, names: Sequence[str]) -> Floats:
        self.check(path)
        spellings = self._spellings(names, self.lowercase, self.prefix or "")
        with _reading(path):
            words = read_words(Path(path), set().union(*spellings))
        keys = max(spellings, key=lambda keys: sum(key in words.vectors for key in keys))
        found = np.full((len(names), words.width), np.nan, np.float32)
        for row, key in enumerate(keys):
            if key in words.vectors:
                if not (np.abs(words.vectors[key]) <= np.finfo(np.float32).max).all():
                    raise ModelError(
                        f"{path}: the vector of {names[row]!r} is not finite. Mend or remove it."
                    )
                found[row] = words.vectors[key]
        missing = [name for name, key in zip(names, keys, strict=True) if key not in words.vectors]
        if missing and (advice := self._advice(words, names, missing)):
            message = f"{path} has {len(names) - len(missing):,} of {len(names):,} names. {advice}"
            warnings.warn(message, Caution, stacklevel=2)
        return found

    def _spellings(self, names: Sequence[str], lowercase: bool, prefix: str) -> list[list[str]]:
        """The names' keys with each separator."""
        phrases = [(name.lower() if lowercase else name).split() for name in names]
        separators = SEPARATORS if self.separator is None else [self.separator]
        return [[prefix + each.join(phrase) for phrase in phrases] for each in separators]

    def _advice(self, words: Words, names: Sequence[str], missing: list[str]) -> str | None:
        """Settings that would find far more of the names."""
        options: Counter[str] = Counter()
        for lowercase in (False, True):
            plain = set().union(*self._spellings(names, lowercase, ""))
            for key in words.keys:
                prefix = match[0] if (match := NAMESPACE.match(key)) else ""
                if key.removeprefix(prefix) in plain:
                    settings = []
                    if prefix != (self.prefix or ""):
                        settings.append(f"`prefix: {prefix!r}`")
                    if lowercase != self.lowercase:
                        settings.append(f"`lowercase: {str(lowercase).lower()}`")
                    options[" and ".join(settings)] += 1
        for setting, count in options.most_common(1):
            if setting and count > 2 * (len(names) - len(missing)):
                return f"With {setting} in the model's entry, it has about {count:,}."
        damaged = {key for key in words.keys if "\ufffd" in key}
        lost = self._spellings(missing, self.lowercase, self.prefix or "")
        if any(re.sub(r"[^\0-\x7f]", "\ufffd", key) in damaged for keys in lost for key in keys):
            return "Some of the others stand there in another encoding. Save the file as UTF-8."
        return None


@contextmanager
def _reading(path: str) -> Iterator[None]:
    try:
        yield
    except OtherFormat as error:
        raise ModelError(f"{path} cannot be read as word vectors: {error}.") from None
    except Exception as error:  # gensim fails on a damaged file in many ways.
        raise ModelError(
            f"{path} cannot be read as word vectors: {reason(error)}. Give a whole word2vec, "
            "GloVe, fastText or gensim file or, for a transformer, its folder."
        ) from error
