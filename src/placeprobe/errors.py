"""The errors that bad input raises. Each message names what is wrong and how to cure it."""

import errno
import re
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

#: Control characters other than tabs and line breaks, and those that reverse the text's direction.
CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202d\u202e]")
FULL = "Free some space (`snakemake -j1 prune` deletes unused pieces), and run again."
READ_ONLY = "Change its permissions, or work in a copy of this folder."
DISK_CURES = {
    errno.ENOSPC: FULL,
    errno.EDQUOT: FULL,
    errno.EROFS: READ_ONLY,
    errno.EACCES: READ_ONLY,
}


class PlaceprobeError(ValueError):
    """Bad input. The workflow and the command line show it without a traceback."""


class ConfigError(PlaceprobeError):
    """A setting or an argument is wrong."""


class TableError(PlaceprobeError):
    """A table of places or borders is wrong or ambiguous."""


class ModelError(PlaceprobeError):
    """A model cannot be fetched or read, or cannot take the given text."""


class CannotPredictWords(ModelError):
    """A model gives vectors, but cannot be asked or steered."""


class WeightsIgnored(ModelError):
    """transformers would load a checkpoint without some of its weights."""


class InputChanged(PlaceprobeError):
    """A file is no longer what it was when the run was planned."""


class Caution(UserWarning):
    """A warning that a job shows on screen. Its others go to its log."""


def suggest(word: object, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest of `choices`, and lists them if they are few."""
    options = list(choices)
    lower = {option.lower(): option for option in options}
    nearest = get_close_matches(str(word).lower(), lower, n=1, cutoff=0.5)
    guess = f"Did you mean {lower[nearest[0]]!r}? " if nearest else ""
    if len(options) > 30:
        return guess.strip() or "Correct or remove it."
    return f"{guess}The choices are: {', '.join(options)}."


def reason(error: BaseException) -> str:
    """Another library's exception, on one line of readable length, with no full stop."""
    text = " ".join(str(error).split()).rstrip(".") or type(error).__name__
    return text if len(text) <= 400 else text[:400] + "…"


def explain(error: Exception) -> str:
    """Any failure as one line, with its cure if that is known."""
    if isinstance(error, PlaceprobeError):
        return str(error)
    if isinstance(error, OSError) and error.errno in DISK_CURES:
        return f"{error.filename or 'results/'}: {error.strerror}. {DISK_CURES[error.errno]}"
    cure = " Run fewer jobs at once." if isinstance(error, MemoryError) else ""
    return f"{type(error).__name__}: {reason(error)}.{cure}"


def printable(text: str) -> str:
    """With a visible mark in place of each character that a terminal would take as a command."""
    return CONTROL.sub("\ufffd", text)


def say(message: str) -> None:
    print(f"placeprobe: {printable(message)}", file=sys.stderr)


@contextmanager
def recorded_warnings() -> Iterator[list[str]]:
    """The block's warnings to the user, once it has ended. They are shown as usual too."""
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
    """Show warnings, bad input and a disk's faults as one line each. All but warnings are final."""
    with warnings.catch_warnings(record=True) as caught:
        try:
            yield
        except (PlaceprobeError, OSError) as error:
            say(explain(error))
            raise SystemExit(1) from None
        finally:
            for warning in caught:
                say(f"warning: {warning.message}")
