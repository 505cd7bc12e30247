"""Write the paper's tables and Figure 1."""

from placeprobe.reporting.markup import write_markdown
from placeprobe.studies.paper.tables import paper_report
from placeprobe.workflow.job import publishing

with publishing(snakemake) as (paper, output):
    write_markdown(output.tables, paper_report(paper), output.figures)
