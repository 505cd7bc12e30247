"""Delete the pieces and logs that nothing uses any more."""

from placeprobe.errors import say
from placeprobe.files import delete
from placeprobe.text import size_text
from placeprobe.workflow.job import job

with job(snakemake):
    unused = [path for files in snakemake.params.pruning.unused().values() for path in files]
    say(f"deleted {len(unused)} files, {size_text(delete(unused))}.")
