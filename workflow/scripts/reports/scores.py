"""Gather the scores and predictions of the paper's protocol."""

from placeprobe.files import write_csv
from placeprobe.scoring.fits import SCORE_COLUMNS, gather, write_predictions
from placeprobe.workflow.job import publishing

with publishing(snakemake) as (paper, output):
    write_predictions(output.predictions, paper)
    write_csv(output.scores, gather(paper.trials)[SCORE_COLUMNS])
