"""Decoding and normalising users' text, and turning text into file names."""

import re
import unicodedata
from collections import Counter

from placeprobe.checksums import digest
from placeprobe.errors import PlaceprobeError, warn

#: The encodings that are tried, in order. Latin-1 accepts any bytes, so no other is ever guessed.
ENCODINGS = ["utf-8", "windows-1252", "latin-1"]
SLUG_LENGTH = 60


def decode(data: bytes, source: object, encoding: str | None = None) -> str:
    """Decode the content of a file. `source` names the file in errors and warnings.

    Without an `encoding`, a byte order mark decides. Failing that, the first of `ENCODINGS` that
    can decode the data is used, with a warning unless it is UTF-8.
    """
    from bs4 import UnicodeDammit

    if not data:
        return ""
    if encoding:
        try:
            return data.decode(encoding).removeprefix("\ufeff")
        except (ValueError, LookupError) as error:
            raise PlaceprobeError(f"{source}: {error}. Correct its `encoding`.") from None
    decoded = UnicodeDammit(data, user_encodings=ENCODINGS)
    text, used = decoded.unicode_markup or "", decoded.original_encoding
    if "\0" in text:
        raise PlaceprobeError(f"{source} is not text in a known encoding. Save it as UTF-8.")
    if used in ENCODINGS[1:] and (first := re.search(r"[^\x00-\x7f]", text)):
        around = text[max(first.start() - 20, 0) : first.end() + 20]
        example = re.findall(r"\w*[^\x00-\x7f]\w*", around)[0]
        warn(
            f"{source} is not UTF-8 and was read as {used}. If {example!r} is misspelt, save the "
            "file as UTF-8. For a table of places, you can set the dataset's `encoding` instead."
        )
    return text


def tidy(text: str) -> str:
    """Normalise text to Unicode NFC, collapse runs of whitespace to one space, and trim it."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\ufeff", "").split())


def match_key(text: str) -> str:
    """Return only the letters and digits, in lower case and without accents, for loose matching."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))


def plural(word: str) -> str:
    """Return the plural of a regular English noun."""
    if re.search(r"[^aeiou]y$", word):
        return f"{word[:-1]}ies"
    if re.search(r"(ss|us|x|ch|sh)$", word):
        return f"{word}es"
    return word if word.endswith("s") else f"{word}s"


def slug(text: str) -> str:
    """Return a short ASCII version of `text` that is safe in a path and in a shell."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return re.sub(r"[^A-Za-z0-9_]+", "-", plain)[-SLUG_LENGTH:].strip("-") or "x"


def file_stems(wanted: dict[str, str]) -> dict[str, str]:
    """Map each name to a safe and unique file stem, given the stem that is `wanted` for it.

    Where two names would get the same stem, each gets a digest of its name as a suffix.
    """
    stems = {name: slug(stem) for name, stem in wanted.items()}
    counts = Counter(stem.lower() for stem in stems.values())
    return {
        name: stem if counts[stem.lower()] == 1 else f"{stem}-{digest(name)[:8]}"
        for name, stem in stems.items()
    }


def size_text(size: int) -> str:
    """Format a number of bytes in kB, MB or GB."""
    if size >= 1e9:
        return f"{size / 1e9:,.1f} GB"
    return f"{size / 1e6:,.0f} MB" if size >= 1e6 else f"{size / 1e3:,.0f} kB"
