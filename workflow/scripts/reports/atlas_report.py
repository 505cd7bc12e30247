from placeprobe.files import write_csv
from placeprobe.reporting.markup import write_markdown
from placeprobe.studies.atlas.report import atlas_document
from placeprobe.studies.atlas.results import AtlasResults
from placeprobe.workflow.job import publishing

with publishing(snakemake) as (atlas, output):
    results = AtlasResults(atlas)
    write_csv(output.scores, results.scores(atlas.moments))
    write_csv(output.within, results.scores(atlas.within_groups))
    write_markdown(output.report, atlas_document(results, output.figures))
