"""Count how often each edit moved the answer, and write results/steer.md."""

from placeprobe.files import write_csv
from placeprobe.reporting.markup import write_markdown
from placeprobe.studies.steer.report import steer_report
from placeprobe.studies.steer.results import answers_table, as_stored, edit_scores
from placeprobe.workflow.job import publishing

with publishing(snakemake) as (study, output):
    answers = answers_table(study)
    scores = edit_scores(study, answers)
    write_csv(output.scores, as_stored(scores))
    write_csv(output.answers, answers)
    write_markdown(output.report, steer_report(study, answers, scores), output.figures)
