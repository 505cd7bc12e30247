"""Measuring available and used memory, and refusing settings that need too much."""

import re
from pathlib import Path

import psutil

from placeprobe.errors import ConfigError
from placeprobe.text import size_text


class TooLarge(ConfigError):
    """The settings need more memory than is available."""


def require_memory(size: int, what: str) -> None:
    """Raise `TooLarge` if `size` bytes are not available. `what` names the setting to blame."""
    if size > (limit := usable_memory()):
        raise TooLarge(
            f"{what} needs {size_text(size)} of memory or more, and this machine has "
            f"{size_text(limit)}. Choose a smaller value."
        )


def peak_memory() -> int | None:
    """Return the peak memory of this process in bytes, or None on systems other than Linux.

    This reads /proc, because `getrusage` would include the peak of the parent process.
    """
    status = Path("/proc/self/status")
    found = re.search(r"VmHWM:\s*(\d+) kB", status.read_text()) if status.exists() else None
    return 1024 * int(found[1]) if found else None


def usable_memory(root: Path = Path("/")) -> int:
    """Return the total memory in bytes, or the limit of the container or cluster job if lower."""
    limits, groups = [psutil.virtual_memory().total], root / "proc/self/cgroup"
    for line in groups.read_text().splitlines() if groups.exists() else ():
        _, controllers, group = line.split(":", 2)
        name = "memory.limit_in_bytes" if controllers else "memory.max"  # cgroup v1 or v2
        for folder in (Path(group), *Path(group).parents):
            file = root / "sys/fs/cgroup" / controllers / folder.relative_to("/") / name
            if file.is_file() and (limit := file.read_text().strip()).isdigit():
                limits.append(int(limit))
    return min(limits)
