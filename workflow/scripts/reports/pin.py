"""Write the whole config, with the revision or checksum of every input."""

from placeprobe.workflow.job import job
from placeprobe.workflow.public_files import publish_text

with job(snakemake):
    publish_text(snakemake.output.pinned, snakemake.params.pinned.pins.text())
