from placeprobe.files import write_csv
from placeprobe.studies.common.scores import SCORE_COLUMNS, gather, write_predictions
from placeprobe.workflow.job import publishing

with publishing(snakemake) as paper:
    write_predictions(snakemake.output.predictions, paper.comparison)
    write_csv(snakemake.output.scores, gather(paper.comparison.trials)[SCORE_COLUMNS])
