"""How much memory there is."""

import re
from pathlib import Path

import psutil

from placeprobe.errors import ConfigError
from placeprobe.text import size_text


class TooLarge(ConfigError):
    """Settings that this machine cannot hold."""


def require_memory(size: int, what: str) -> None:
    """`what` names the settings that take so many bytes."""
    if size > (limit := usable_memory()):
        raise TooLarge(
            f"{what} needs {size_text(size)} of memory or more, and this machine has "
            f"{size_text(limit)}. Choose a smaller one."
        )


def peak_memory() -> int | None:
    """Of this process in bytes, on Linux. `getrusage` would count its parent's."""
    status = Path("/proc/self/status")
    found = re.search(r"VmHWM:\s*(\d+) kB", status.read_text()) if status.exists() else None
    return 1024 * int(found[1]) if found else None


def usable_memory(root: Path = Path("/")) -> int:
    """In bytes: the machine's, or less if a container or a cluster job sets a limit."""
    limits, groups = [psutil.virtual_memory().total], root / "proc/self/cgroup"
    for line in groups.read_text().splitlines() if groups.exists() else ():
        _, controllers, group = line.split(":", 2)
        name = "memory.limit_in_bytes" if controllers else "memory.max"  # cgroup v1 or v2
        for folder in (Path(group), *Path(group).parents):
            file = root / "sys/fs/cgroup" / controllers / folder.relative_to("/") / name
            if file.is_file() and (limit := file.read_text().strip()).isdigit():
                limits.append(int(limit))
    return min(limits)
