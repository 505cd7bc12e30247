from placeprobe.files import write_csv
from placeprobe.reporting.markup import write_markdown
from placeprobe.studies.world.report import world_document
from placeprobe.studies.world.results import WorldResults
from placeprobe.workflow.job import publishing

with publishing(snakemake) as (world, output):
    results = WorldResults(world)
    write_csv(output.scores, results.scores)
    write_markdown(output.report, world_document(results, output.figures))
