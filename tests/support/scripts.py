"""Making a piece in the test's process, with its rule's own script."""

import runpy
from contextlib import nullcontext
from types import SimpleNamespace
from unittest.mock import patch

from placeprobe.files import HOME

#: The suffix of each output that a rule may name.
OUTPUTS = {
    **dict.fromkeys(["vectors", "errors", "states"], ".npy"),
    **dict.fromkeys(["predictions", "table"], ".parquet"),
    **{"real": ".real.txt", "shuffled": ".shuffled.txt", "checkpoints": "", "record": ".json"},
}


def make(recipe):
    output = {name: recipe.path(end) for name, end in OUTPUTS.items() if end in recipe.suffixes}
    snakemake = SimpleNamespace(
        params=SimpleNamespace(recipe=recipe), output=SimpleNamespace(**output)
    )
    with patch("placeprobe.workflow.job.job", nullcontext):  # It would take over the logging.
        runpy.run_path(f"{HOME}/workflow/scripts/{recipe.rule}.py", {"snakemake": snakemake})
