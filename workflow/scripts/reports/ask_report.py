"""Mark and score the models' answers, and write results/ask.md."""

from placeprobe.files import write_csv
from placeprobe.reporting.markup import write_markdown
from placeprobe.studies.ask.report import ask_report
from placeprobe.studies.ask.results import answers_table, mark, scores_table
from placeprobe.workflow.job import publishing

with publishing(snakemake) as (study, output):
    questions = [mark(study, question) for question in study.questions]
    write_csv(output.scores, scores_table(questions))
    write_csv(output.answers, answers_table(questions))
    write_markdown(output.report, ask_report(study, questions), output.figures)
