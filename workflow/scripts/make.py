from placeprobe.workflow.job import job, make

with job(snakemake):
    make(snakemake.params.recipe)
