"""Give each strict score its confidence interval, and compare each pair of models."""

from placeprobe.files import write_csv
from placeprobe.scoring.strict import differences, summary
from placeprobe.studies.strict.results import StrictResults
from placeprobe.workflow.job import publishing

with publishing(snakemake) as (study, output):
    results = StrictResults(study)
    scored = [results.scored(condition) for condition in results.conditions]
    write_csv(output.summary, summary(scored))
    write_csv(output.differences, differences(scored))
