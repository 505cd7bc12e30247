from placeprobe.files import delete
from placeprobe.job import job

with job(snakemake):
    unused = snakemake.params.unused
    print(f"Deleted {len(unused)} files, {delete(unused) / 1e6:,.0f} MB.")
