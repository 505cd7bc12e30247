"""Gather the scores and predictions of the strict protocol."""

from placeprobe.files import write_csv
from placeprobe.scoring.fits import write_predictions
from placeprobe.studies.strict.results import strict_scores
from placeprobe.workflow.job import publishing

with publishing(snakemake) as (strict, output):
    write_predictions(output.predictions, strict)
    write_csv(output.scores, strict_scores(strict))
