from placeprobe.files import write_csv
from placeprobe.reporting.markup import write_markdown
from placeprobe.studies.languages.report import languages_document
from placeprobe.studies.languages.results import contests_of, scores_table
from placeprobe.workflow.job import publishing

with publishing(snakemake) as (languages, output):
    contests = contests_of(languages)
    write_csv(output.scores, scores_table(contests))
    write_markdown(output.report, languages_document(languages, contests))
