"""Fonts for the characters that matplotlib's default font lacks, such as Chinese ones."""

from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text

from placeprobe.errors import VisibleWarning, warn

USUAL = "DejaVu Sans"


def choose_fonts(figure: Figure) -> None:
    for text in figure.findobj(Text):
        label = text.get_text()
        families = dict.fromkeys(_family(c) for c in label if not c.isascii() and c.isprintable())
        if None in families:
            warn(
                f"No font here has all the characters of {label!r}, so figures show boxes. "
                "Install a font for that script, such as Noto Sans, and then delete the report "
                "and run again.",
                VisibleWarning,
            )
        if others := [family for family in families if family not in (None, USUAL)]:
            text.set_fontfamily([USUAL, *map(str, others)])


@cache
def _family(character: str) -> str | None:
    if _has(font_manager.findfont(USUAL), character):
        return USUAL
    return next((font.name for font in _installed() if _has(font.fname, character)), None)


def _has(path: str, character: str) -> bool:
    return bool(font_manager.get_font(path).get_char_index(ord(character)))


@cache
def _installed() -> list[font_manager.FontEntry]:
    """List the installed fonts, plain ones first. matplotlib's own list may be out of date."""
    manager, paths = font_manager.fontManager, set(font_manager.findSystemFonts())
    for path in sorted(paths - {font.fname for font in manager.ttflist}):
        with suppress(RuntimeError, OSError):  # matplotlib cannot read every font file.
            manager.addfont(path)
    fonts = (font for font in manager.ttflist if font.fname in paths)
    return sorted(fonts, key=lambda f: (f.style != "normal", f.weight != 400, f.name))
