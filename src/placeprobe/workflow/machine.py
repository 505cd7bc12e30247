"""Fitting a run to the machine that it starts on."""

import re
import sys
from collections.abc import Callable
from typing import Any

from placeprobe.errors import PlaceprobeError
from placeprobe.memory import usable_memory


def cap_memory(workflow: Any) -> None:
    """Unless the user set one. In a profile, it would also shrink what a cluster is asked for."""
    if workflow.local_exec and not {"mem", "mem_mb"} & set(workflow.global_resources):
        workflow.register_resource("mem_mb", int(0.75 * usable_memory() / 1e6))


def require_plain_python(workflow: Any) -> None:
    """Snakemake gives its Python to a shell unquoted, unless jobs have their own environment."""
    found = re.search(r"""[\s()'"&;<>|$`]""", sys.executable)
    if found and not workflow.deployment_settings.deployment_method:
        what = "a space" if found[0] == " " else repr(found[0])
        raise PlaceprobeError(
            f"Snakemake cannot start jobs with {sys.executable}, as its path has {what}. "
            "Make the virtual environment at a path of plain letters. The project can stay here."
        )


def spare_cpu_jobs(rule: Any, gpus: Callable[[Any], int]) -> None:
    """Slurm's plugin asks for a GPU in every job that has a `gpu_model`, even a default one."""
    given = rule.resources["gpu_model"]

    def gpu_model(wildcards: Any, **others: Any) -> str | None:
        return given.evaluate(wildcards, **others).value if gpus(wildcards) else None

    rule.resources["gpu_model"] = gpu_model
