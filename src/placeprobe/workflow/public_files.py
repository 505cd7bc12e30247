"""Put a job's public files in place, without losing anything of the user's.

A file is overwritten or removed only if it has the checksum that its stamp records. Anything else
that is in the way is renamed.
"""

import os
import re
import shutil
from dataclasses import asdict
from itertools import count
from pathlib import Path

from filelock import FileLock

from placeprobe.checksums import checksum, checksums
from placeprobe.errors import say
from placeprobe.files import STATE, temporary_beside, write_json, write_text
from placeprobe.workflow.stamps import PlannedStudy, Stamp, existing, stamp_file

#: Jobs hold this lock while they publish, since all of them write pinned.yaml.
PUBLISH_LOCK = STATE / "public.lock"
UNKNOWN = "is in the way, and placeprobe has no record of writing it"
CHANGED = "was changed after placeprobe wrote it"
#: The first line of every job's log starts like this.
LOG_OPENING = re.compile(rb"[\d-]{10} [\d:,]{12} \w+: making ")


def publish(drafts: dict[str, Path], stamp: Stamp) -> None:
    """Move each draft in {output: draft}, a file or a folder, to its output, and stamp it."""
    with FileLock(PUBLISH_LOCK):
        record = asdict(stamp)
        for output, draft in drafts.items():
            record["files"] |= _publish_one(draft, output)
        for output in drafts:
            write_json(stamp_file(output), record)


def publish_text(path: str, text: str) -> None:
    """Publish a file that belongs to no one study and that any run may write, like pinned.yaml."""
    write_text(draft := STATE / "drafts" / f"{os.getpid()}.txt", text)
    publish({path: draft}, Stamp())


def remove_leftovers(planned: PlannedStudy) -> None:
    """Remove what the study wrote for an earlier config, and does not write for this one."""
    with FileLock(PUBLISH_LOCK):
        for path in existing(planned.public):
            stamp = Stamp.of(path)
            if stamp.plans.get(planned.name, planned.digest) != planned.digest:
                _remove(Path(path), stamp)
                stamp_file(path).unlink()


def set_aside(path: Path, why: str = UNKNOWN) -> None:
    """Rename a file or folder to NAME.kept-N with the same extension, and tell the user why."""
    names = (path.with_name(f"{path.stem}.kept-{number}{path.suffix}") for number in count(1))
    kept = next(name for name in names if not os.path.lexists(name))
    path.rename(kept)
    say(f"{path} {why}. It is kept as {kept}.")


def is_job_log(path: Path) -> bool:
    """Tell by its first line whether one of placeprobe's jobs wrote this file."""
    with path.open("rb") as file:
        return bool(LOG_OPENING.match(file.readline(200)))


def _publish_one(draft: Path, output: str) -> dict[str, str]:
    """Move one draft into place, and return the checksum of each file that it holds.

    In a folder, files that an earlier run wrote and this one did not are removed. The user's stay.
    """
    earlier, target, written = Stamp.of(output), Path(output), {}
    if draft.is_dir():
        if os.path.lexists(target) and not target.is_dir():
            set_aside(target)
        target.mkdir(parents=True, exist_ok=True)
    for source, content in checksums([draft]).items():
        path = target / Path(source).relative_to(draft)
        _move(Path(source), path, content, earlier)
        written[str(path)] = content
    for path in map(Path, earlier.files.keys() - written.keys()):
        if target in path.parents:
            _remove(path, earlier)
    return written


def _move(source: Path, path: Path, content: str, earlier: Stamp) -> None:
    """Move one file, whose checksum is `content`. If `path` is identical, leave it untouched."""
    if path.is_file() and checksum(path) == content:
        source.unlink()
        return
    with temporary_beside(path) as beside:
        shutil.move(source, beside)  # The draft may lie on another disk.
        if os.path.lexists(path) and not _is_as_written(path, earlier):
            set_aside(path, CHANGED if str(path) in earlier.files else UNKNOWN)
        beside.replace(path)


def _remove(path: Path, stamp: Stamp) -> None:
    """Delete a file if it is as its stamp records, and otherwise rename it."""
    if _is_as_written(path, stamp):
        path.unlink()
    elif os.path.lexists(path):
        set_aside(path, CHANGED)


def _is_as_written(path: Path, stamp: Stamp) -> bool:
    is_plain_file = path.is_file() and not path.is_symlink()
    return is_plain_file and checksum(path) == stamp.files.get(str(path))
