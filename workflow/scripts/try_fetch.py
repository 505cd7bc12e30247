"""Record whether an optional model can be fetched, and if not, why."""

from placeprobe.errors import ModelError, say
from placeprobe.files import write_json
from placeprobe.vectors.fetching import fetch_model
from placeprobe.workflow.job import making

with making(snakemake) as model:
    why = None
    try:
        fetch_model(model.origin)
    except ModelError as error:
        why = str(error)
        say(f"going on without an optional model, which the next run tries again: {why}")
    write_json(snakemake.output.record, {"error": why})
