from pathlib import Path

from placeprobe.files import atomic
from placeprobe.job import job

with job(snakemake), atomic(snakemake.output.places) as file:
    file.write(Path(snakemake.input.places).read_bytes())
