from placeprobe.files import write_csv
from placeprobe.job import job
from placeprobe.reporting.gather import gather_similarity

with job(snakemake) as index:
    write_csv(snakemake.output.table, gather_similarity(index).drop(columns="histograms"))
