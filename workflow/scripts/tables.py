from pathlib import Path

from placeprobe.job import job
from placeprobe.reporting.markup import write_markdown
from placeprobe.reporting.paper import paper_document

with job(snakemake) as index:
    Path(snakemake.output.figures).mkdir(exist_ok=True)
    write_markdown(snakemake.output.tables, paper_document(index, snakemake.output.figures))
