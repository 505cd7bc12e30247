from placeprobe.workflow.job import job

with job(snakemake):
    snakemake.params.pinned.pins.write()
