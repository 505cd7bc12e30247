"""Numbers and names as tables show them."""

import math
from collections.abc import Sequence

import numpy as np

NOTHING = "–"
TOO_FEW = "too few places"


def digits_for(value: float) -> int:
    """Return the number of decimals that shows about three significant figures."""
    return 0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 3


def number(value: float | None, digits: int | None = None) -> str:
    if value is None or not math.isfinite(value):
        return NOTHING
    digits = digits_for(value) if digits is None else digits
    if abs(value) >= 1e7:
        return f"{value:.2e}".replace("e+0", "e").replace("e+", "e")
    return f"{round(value, digits) + 0.0:,.{digits}f}".replace("-", "−")


def spread(values: Sequence[float], digits: int | None = None) -> str:
    """Format the mean, and the standard deviation if there are several values."""
    mean = float(np.mean(values)) if len(values) else math.nan
    if len(values) < 2 or not math.isfinite(mean):
        return number(mean, digits)
    digits = digits_for(mean) if digits is None else digits
    return f"{number(mean, digits)} ± {number(float(np.std(values, ddof=1)), digits)}"


def beside(ours: str, published: float | None) -> str:
    """Add the published figure in parentheses, with the digits that it was published with."""
    return ours if published is None else f"{ours} ({published:,})".replace("(-", "(−")
