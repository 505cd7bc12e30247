from pathlib import Path

from placeprobe.files import atomic
from placeprobe.workflow.job import publishing

with publishing(snakemake), atomic(snakemake.output.places) as file:
    table, *_ = snakemake.input.places
    file.write(Path(table).read_bytes())
