"""The errors that bad input raises. Each message names what is wrong and how to cure it."""

from collections.abc import Iterable
from difflib import get_close_matches


class PlaceprobeError(ValueError):
    """Bad input. The workflow and the command line show it without a traceback."""


class ConfigError(PlaceprobeError):
    """A setting or an argument is wrong."""


class TableError(PlaceprobeError):
    """A table of places or borders is wrong or ambiguous."""


class ModelError(PlaceprobeError):
    """A model cannot be fetched or read, or cannot take the given text."""


def suggest(word: object, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest of `choices`, and lists them all."""
    options = list(choices)
    nearest = get_close_matches(str(word).lower(), options, n=1, cutoff=0.5)
    guess = f"Did you mean {nearest[0]!r}? " if nearest else ""
    return f"{guess}The choices are: {', '.join(options)}."


def reason(error: BaseException) -> str:
    """Another library's exception, on one line of readable length."""
    text = " ".join(str(error).split()) or type(error).__name__
    return text if len(text) <= 400 else text[:400] + "…"
