"""Score the World benchmark, and write results/world.md."""

from placeprobe.files import write_csv
from placeprobe.reporting.markup import write_markdown
from placeprobe.scoring.bootstrap import estimates_table
from placeprobe.studies.world.report import world_report
from placeprobe.studies.world.results import WorldResults
from placeprobe.workflow.job import publishing

with publishing(snakemake) as (study, output):
    results = WorldResults(study)
    write_csv(output.scores, estimates_table(results.scores, ["model", "layer", "names", "metric"]))
    write_markdown(output.report, world_report(study, results), output.figures)
