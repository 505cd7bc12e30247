"""The cap on the memory of local jobs."""

from pathlib import Path
from typing import Any

import psutil


def cap_memory(workflow: Any) -> None:
    """Unless the user set one. In a profile, it would also shrink what a cluster is asked for."""
    if workflow.local_exec and not {"mem", "mem_mb"} & set(workflow.global_resources):
        workflow.register_resource("mem_mb", int(0.75 * usable_memory() / 1e6))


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
