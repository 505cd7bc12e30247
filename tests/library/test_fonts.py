import warnings

import pytest
from matplotlib import font_manager
from support import require

from placeprobe.reporting import figures, fonts


def drawn(title, folder):
    fonts._family.cache_clear()
    figure, (axes,) = figures.panels(1)
    axes.set_title(title)
    figures.save(figure, folder, "title")
    return figure


def test_a_font_of_the_system_draws_what_the_usual_one_lacks(tmp_path):
    files = (font_manager.get_font(font.fname) for font in fonts._installed())
    require(any(font.get_char_index(ord("東")) for font in files), "a Chinese font")
    with warnings.catch_warnings(action="error"):
        drawn("東京 القاهرة", tmp_path).draw_without_rendering()  # This warns of a missing glyph.


def test_a_label_that_no_font_has_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(fonts, "_installed", list)
    with pytest.warns(UserWarning, match="No font here has all the characters of '東京'"):
        drawn("東京", tmp_path)
    fonts._family.cache_clear()
