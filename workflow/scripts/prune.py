from placeprobe.files import delete
from placeprobe.text import size_text
from placeprobe.workflow.job import job

with job(snakemake):
    unused = snakemake.params.pruning.unused()
    print(f"Deleted {len(unused)} files, {size_text(delete(unused))}.")
