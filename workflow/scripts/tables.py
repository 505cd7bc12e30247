from pathlib import Path

from placeprobe.reporting.markup import write_markdown
from placeprobe.studies.paper.tables import paper_document
from placeprobe.workflow.job import publishing

with publishing(snakemake) as paper:
    Path(snakemake.output.figures).mkdir(exist_ok=True)
    write_markdown(snakemake.output.tables, paper_document(paper, snakemake.output.figures))
