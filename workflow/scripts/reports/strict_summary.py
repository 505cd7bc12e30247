from placeprobe.files import write_csv
from placeprobe.scoring.strict import differences, summary
from placeprobe.studies.strict.results import StrictResults
from placeprobe.workflow.job import publishing

with publishing(snakemake) as (strict, output):
    results = StrictResults(strict)
    contests = [results.contest(setting) for setting in results.settings]
    write_csv(output.summary, summary(contests))
    write_csv(output.differences, differences(contests))
