from placeprobe.files import write_csv
from placeprobe.job import job
from placeprobe.reporting.gather import gather_scores, write_predictions

with job(snakemake) as index:
    write_predictions(snakemake.output.predictions, index)
    write_csv(snakemake.output.scores, gather_scores(index))
