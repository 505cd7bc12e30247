"""Checking that the machine can start a run's jobs."""

import re
import sys
from typing import Any

from placeprobe.errors import PlaceprobeError


def require_plain_python(workflow: Any) -> None:
    """Snakemake gives its Python to a shell unquoted, unless jobs have their own environment."""
    found = re.search(r"""[\s()'"&;<>|$`]""", sys.executable)
    if found and not workflow.deployment_settings.deployment_method:
        what = "a space" if found[0] == " " else repr(found[0])
        raise PlaceprobeError(
            f"Snakemake cannot start jobs with {sys.executable}, as its path has {what}. "
            "Make the virtual environment at a path of plain letters. The project can stay here."
        )
