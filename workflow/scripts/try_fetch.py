import sys

from placeprobe.errors import ModelError
from placeprobe.files import write_json
from placeprobe.job import job
from placeprobe.vectors.fetch import fetch

with job(snakemake) as settings:
    why = None
    try:
        fetch(**settings["arguments"])
    except ModelError as error:
        why = str(error)
        print(f"placeprobe: going on without an optional model: {why}", file=sys.stderr)
    write_json(snakemake.output.availability, {"error": why})
