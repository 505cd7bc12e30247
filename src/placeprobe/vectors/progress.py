"""Showing how far a model has come."""

import sys
from collections.abc import Iterable, Iterator

from tqdm import tqdm

from placeprobe.vectors.source import Batch


def with_progress(batches: Iterable[Batch], total: int, label: str) -> Iterator[Batch]:
    interval = 1 if sys.stderr.isatty() else 20
    with tqdm(total=total, desc=label, unit="name", delay=2, mininterval=interval) as bar:
        for batch in batches:
            yield batch
            bar.update(len(batch[0]))
