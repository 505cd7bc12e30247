"""The errors that bad input raises. Each message names what is wrong and how to cure it."""

import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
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
    """A sentence that offers the nearest of `choices`, and lists them if they are few."""
    options = list(choices)
    nearest = get_close_matches(str(word).lower(), options, n=1, cutoff=0.5)
    guess = f"Did you mean {nearest[0]!r}? " if nearest else ""
    if len(options) > 30:
        return guess.strip() or "Correct or remove it."
    return f"{guess}The choices are: {', '.join(options)}."


def reason(error: BaseException) -> str:
    """Another library's exception, on one line of readable length, with no full stop."""
    text = " ".join(str(error).split()).rstrip(".") or type(error).__name__
    return text if len(text) <= 400 else text[:400] + "…"


@contextmanager
def plain_messages() -> Iterator[None]:
    """Show warnings and bad input as one line each. Bad input ends the process."""
    with warnings.catch_warnings(record=True) as caught:
        try:
            yield
        except PlaceprobeError as error:
            print(f"placeprobe: {error}", file=sys.stderr)
            raise SystemExit(1) from None
        finally:
            for warning in caught:
                print(f"placeprobe: warning: {warning.message}", file=sys.stderr)
