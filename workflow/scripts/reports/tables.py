from placeprobe.reporting.markup import write_markdown
from placeprobe.studies.paper.tables import paper_document
from placeprobe.workflow.job import publishing

with publishing(snakemake) as (paper, output):
    output.figures.mkdir(parents=True)
    write_markdown(output.tables, paper_document(paper, output.figures))
