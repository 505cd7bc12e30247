"""What the benchmarks share. Import it first: it limits every library to one core."""

import os
import time
from collections.abc import Callable
from typing import TypeVar

os.environ["OMP_NUM_THREADS"] = "1"

T = TypeVar("T")


def timed(work: Callable[[], T]) -> tuple[float, T]:
    """CPU seconds, and the result."""
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def report(work: str, baseline: float, ours: float, unit: str, gap: float, limit: float) -> None:
    """Print a pair, and fail if the two answers are further apart than `limit`."""
    figures = f"{baseline:.3g} against {ours:.3g} {unit}, {baseline / ours:.1f}×"
    print(f"{work}: {figures}; the answers differ by {gap:.1e}", flush=True)
    if not gap <= limit:
        raise SystemExit(f"That is more than {limit}.")
