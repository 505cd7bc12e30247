"""Text that users wrote: decoding it, and one spelling for what looks the same."""

import re
import unicodedata
import warnings
from collections import Counter

from placeprobe.checksums import digest
from placeprobe.errors import PlaceprobeError

#: The last takes any bytes, so no other is ever guessed.
ENCODINGS = ["utf-8", "windows-1252", "latin-1"]
SLUG_LENGTH = 60


def decode(data: bytes, source: object, encoding: str | None = None) -> str:
    """In the encoding that is given, a byte order mark's, or the first of `ENCODINGS` that fits."""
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
        warnings.warn(
            f"{source} is not UTF-8 and was read as {used}. If {example!r} is misspelt, save the "
            "file as UTF-8. For a table, the dataset's `encoding` does too.",
            stacklevel=1,
        )
    return text


def tidy(text: str) -> str:
    """Composed characters (NFC), single plain spaces, and none at the ends."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\ufeff", "").split())


def bare(text: str) -> str:
    """Letters and digits alone, in lower case and without accents, for loose matching."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))


def plural(word: str) -> str:
    if re.search(r"[^aeiou]y$", word):
        return f"{word[:-1]}ies"
    if re.search(r"(ss|us|x|ch|sh)$", word):
        return f"{word}es"
    return word if word.endswith("s") else f"{word}s"


def slug(text: str) -> str:
    """A short ASCII name that is safe in a path and in a shell."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return re.sub(r"[^A-Za-z0-9_]+", "-", plain)[-SLUG_LENGTH:].strip("-") or "x"


def file_stems(wanted: dict[str, str]) -> dict[str, str]:
    """For each name, its wanted stem made safe, and with a digest if another would share it."""
    stems = {name: slug(stem) for name, stem in wanted.items()}
    counts = Counter(stem.lower() for stem in stems.values())
    return {
        name: stem if counts[stem.lower()] == 1 else f"{stem}-{digest(name)[:8]}"
        for name, stem in stems.items()
    }


def size_text(size: int) -> str:
    """A number of bytes."""
    if size >= 1e9:
        return f"{size / 1e9:,.1f} GB"
    return f"{size / 1e6:,.0f} MB" if size >= 1e6 else f"{size / 1e3:,.0f} kB"
