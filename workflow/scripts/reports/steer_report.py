from placeprobe.files import write_csv
from placeprobe.reporting.markup import write_markdown
from placeprobe.studies.steer.report import SteerReport
from placeprobe.studies.steer.results import answers_table, scores_table
from placeprobe.workflow.job import publishing

with publishing(snakemake) as (steer, output):
    answers = answers_table(steer)
    scores = scores_table(steer, answers)
    write_csv(output.scores, scores)
    write_csv(output.answers, answers)
    write_markdown(output.report, SteerReport(steer, answers, scores, output.figures).blocks())
