from placeprobe.workflow.job import job
from placeprobe.workflow.public_files import publish_text

with job(snakemake):
    publish_text(snakemake.output.pinned, snakemake.params.pinned.pins.text())
