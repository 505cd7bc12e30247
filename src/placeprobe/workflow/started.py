"""Which studies have been run in this folder, to the end or not. `prune` must plan those."""

from collections.abc import Collection
from pathlib import Path

from filelock import FileLock

from placeprobe.config import Config
from placeprobe.files import read_json, write_json
from placeprobe.pieces.recipe import PIECES
from placeprobe.workflow.grid import Grid
from placeprobe.workflow.public_files import PUBLISH_LOCK
from placeprobe.workflow.stamps import STAMPS, existing
from placeprobe.workflow.targets import Targets

STARTED = STAMPS / "studies.json"


def started(studies: Collection[Targets], config: Config) -> set[str]:
    """Their names. Where the folder has no record of them, those that may have been run."""
    try:
        return set(read_json(STARTED))
    except (OSError, ValueError):
        return {study.grid.name for study in studies if _may_have_run(study.grid, config)}


def record_started(studies: Collection[Targets], config: Config) -> None:
    """Add those that this run is asked for."""
    with FileLock(PUBLISH_LOCK):
        names = started(studies, config) | {study.grid.name for study in studies if study.asked}
        write_json(STARTED, sorted(names))


def _may_have_run(grid: type[Grid], config: Config) -> bool:
    folders = [Path(PIECES, kind) for kind in grid.traces] or [Path(PIECES)]
    has_pieces = any(folder.exists() for folder in folders)
    return has_pieces and (grid.is_set_up(config) or bool(existing(grid.public)))
