from placeprobe.atlas.report import atlas_document
from placeprobe.atlas.results import AtlasResults
from placeprobe.files import write_csv
from placeprobe.job import job
from placeprobe.reporting.markup import write_markdown

with job(snakemake) as index:
    results = AtlasResults(index)
    write_csv(snakemake.output.scores, results.scores())
    write_markdown(snakemake.output.report, atlas_document(results, snakemake.output.figures))
