"""Score each checkpoint, and write results/atlas.md."""

from placeprobe.files import write_csv
from placeprobe.reporting.markup import write_markdown
from placeprobe.studies.atlas.report import atlas_report
from placeprobe.studies.atlas.results import scores_table
from placeprobe.workflow.job import publishing

with publishing(snakemake) as (study, output):
    write_csv(output.scores, scores_table(study, study.trials))
    write_csv(output.within, scores_table(study, study.within_groups))
    write_markdown(output.report, atlas_report(study), output.figures)
