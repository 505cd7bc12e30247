from placeprobe.files import write_csv
from placeprobe.reporting.markup import write_markdown
from placeprobe.studies.ask.report import AskReport
from placeprobe.studies.ask.results import answers_table, read_marks, scores_table
from placeprobe.workflow.job import publishing

with publishing(snakemake) as (ask, output):
    marks = read_marks(ask)
    scores = scores_table(marks)
    write_csv(output.scores, scores)
    write_csv(output.answers, answers_table(ask, marks))
    write_markdown(output.report, AskReport(ask, marks, scores, output.figures).blocks())
