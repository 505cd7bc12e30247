"""Errors and warnings about bad input. Each message says what is wrong and how to fix it."""

import errno
import re
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

#: Matches control characters (except tabs and line breaks) and overrides of the text's direction.
CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202d\u202e]")
DISK_FULL = "Free some space (`snakemake -j1 prune` deletes unused pieces), and run again."
READ_ONLY = "Change its permissions, or work in a copy of this folder."
DISK_ADVICE = {
    errno.ENOSPC: DISK_FULL,
    errno.EDQUOT: DISK_FULL,
    errno.EROFS: READ_ONLY,
    errno.EACCES: READ_ONLY,
}


class PlaceprobeError(ValueError):
    """The base class of errors caused by bad input, which are shown without a traceback."""


class ConfigError(PlaceprobeError):
    """A setting or an argument is wrong."""


class TableError(PlaceprobeError):
    """A table of places or borders is wrong or ambiguous."""


class ModelError(PlaceprobeError):
    """A model cannot be fetched or read, or cannot take the given text."""


class CannotPredictWords(ModelError):
    """A model yields vectors but no word predictions, so it cannot be asked or steered."""


class WeightsIgnored(ModelError):
    """transformers would load a checkpoint without some of its weights."""


class InputChanged(PlaceprobeError):
    """A file has changed since the run was planned."""


class VisibleWarning(UserWarning):
    """A warning that a job prints on screen. A job's other warnings only go to its log."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Issue a warning about the user's input, attributed to the line that calls this function."""
    warnings.warn(message, category, stacklevel=2)


def suggest(word: object, choices: Iterable[str]) -> str:
    """Return advice for a mistyped `word`: the closest of `choices`, and all of them if few."""
    options = list(choices)
    lower = {option.lower(): option for option in options}
    nearest = get_close_matches(str(word).lower(), lower, n=1, cutoff=0.5)
    guess = f"Did you mean {lower[nearest[0]]!r}? " if nearest else ""
    if len(options) > 30:
        return guess.strip() or "Correct or remove it."
    return f"{guess}The choices are: {', '.join(options)}."


def reason(error: BaseException) -> str:
    """Return an exception's message as one line of at most 400 characters, with no full stop."""
    text = " ".join(str(error).split()).rstrip(".") or type(error).__name__
    return text if len(text) <= 400 else text[:400] + "…"


def explain(error: Exception) -> str:
    """Describe any exception in one line, followed by advice if the fix is known."""
    if isinstance(error, PlaceprobeError):
        return str(error)
    if isinstance(error, OSError) and error.errno in DISK_ADVICE:
        return f"{error.filename or 'results/'}: {error.strerror}. {DISK_ADVICE[error.errno]}"
    advice = " Run fewer jobs at once." if isinstance(error, MemoryError) else ""
    return f"{type(error).__name__}: {reason(error)}.{advice}"


def printable(text: str) -> str:
    """Replace each character that a terminal would interpret as a command with a visible mark."""
    return CONTROL.sub("\ufffd", text)


def say(message: str) -> None:
    """Print a message for the user on standard error."""
    print(f"placeprobe: {printable(message)}", file=sys.stderr)


@contextmanager
def recorded_warnings() -> Iterator[list[str]]:
    """Yield a list that holds the text of the block's user warnings once the block has ended.

    The warnings are then issued again, so recording them does not hide them.
    """
    texts: list[str] = []
    try:
        with warnings.catch_warnings(record=True, action="always") as caught:
            yield texts
    finally:
        for each in caught:
            warnings.warn(each.message, stacklevel=3)
        for_user = (each for each in caught if issubclass(each.category, UserWarning))
        texts += [str(each.message) for each in for_user]


@contextmanager
def plain_messages() -> Iterator[None]:
    """Print the block's warnings, input errors and file system errors as one line each.

    After such an error, the process exits with status 1.
    """
    with warnings.catch_warnings(record=True) as caught:
        try:
            yield
        except (PlaceprobeError, OSError) as error:
            say(explain(error))
            raise SystemExit(1) from None
        finally:
            for warning in caught:
                say(f"warning: {warning.message}")


def cannot_load(model: object, error: Exception) -> ModelError:
    """Return the error that says why a model failed to load, and what to do about it."""
    advice = "If its files are damaged, save or download them again"
    if isinstance(error, ImportError):
        advice = "Install the missing package with pip"
    return ModelError(f"{model} cannot be loaded: {reason(error)}. {advice}.")


def without_middle(text: str) -> str:
    """Shorten a long text to its start and its end, so that it fits in a message."""
    return text if len(text) <= 100 else f"{text[:50]}…{text[-50:]}"
