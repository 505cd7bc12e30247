"""Score each pair of languages, and write results/languages.md."""

from placeprobe.files import write_csv
from placeprobe.reporting.markup import write_markdown
from placeprobe.studies.languages.report import languages_report
from placeprobe.studies.languages.results import scores_table, transfer_scores
from placeprobe.workflow.job import publishing

with publishing(snakemake) as (study, output):
    results = transfer_scores(study)
    write_csv(output.scores, scores_table(results))
    write_markdown(output.report, languages_report(study, results))
