"""Text that users wrote: decoding it, and one spelling for what looks the same."""

import re
import unicodedata
from collections import Counter
from pathlib import Path

from placeprobe.checksums import digest
from placeprobe.errors import PlaceprobeError


def decode(path: Path, encoding: str | None = None) -> tuple[str, str]:
    """A file's text and its encoding: the one given, a byte order mark's, UTF-8 or Windows-1252."""
    from bs4 import UnicodeDammit

    data = path.read_bytes()
    if encoding or not data:
        try:
            return data.decode(encoding or "utf-8").removeprefix("\ufeff"), encoding or "utf-8"
        except (UnicodeDecodeError, LookupError) as error:
            raise PlaceprobeError(f"{path}: {error}. Correct its `encoding`.") from None
    decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    if not decoded.unicode_markup or "\0" in decoded.unicode_markup:
        raise PlaceprobeError(f"{path} is not text in a known encoding. Save it as UTF-8.")
    return decoded.unicode_markup, str(decoded.original_encoding)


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
    return re.sub(r"[^A-Za-z0-9_]+", "-", plain)[-60:].strip("-") or "x"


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
