import re

import psutil
import pytest
from support.project import Project

from placeprobe.memory import usable_memory


@pytest.mark.parametrize(
    ("groups", "limits", "expected"),
    [
        ("0::/", {"memory.max": "4000"}, 4000),
        ("0::/a/b", {"a/memory.max": "3000", "a/b/memory.max": "max"}, 3000),
        ("5:cpu:/\n4:memory:/docker/x", {"memory/memory.limit_in_bytes": "2000"}, 2000),
        ("0::/", {"memory.max": "max"}, psutil.virtual_memory().total),
    ],
)
def test_a_containers_limit(tmp_path, groups, limits, expected):
    files = {"proc/self/cgroup": groups} | {f"sys/fs/cgroup/{k}": v for k, v in limits.items()}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert usable_memory(tmp_path) == expected


@pytest.mark.parametrize("cap", [[], ["--resources", "mem_mb=1234"]])
def test_the_cap_holds_with_both_cores_and_jobs(tmp_path, cap):
    output = Project.create(tmp_path).run("results/places/towns.parquet", "-c2", *cap)
    (found,) = re.findall(r"Provided resources: .*?(\d+)", output)
    assert int(found) == (1234 if cap else int(0.75 * usable_memory() / 1e6))
