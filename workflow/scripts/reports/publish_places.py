"""Copy a stored dataset to its public name."""

from pathlib import Path

from placeprobe.files import atomic
from placeprobe.workflow.job import publishing

with publishing(snakemake) as (paper, output), atomic(output.places) as file:
    piece = paper.places(snakemake.wildcards.dataset).piece
    file.write(Path(piece.path(".parquet")).read_bytes())
