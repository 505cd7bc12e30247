from placeprobe.studies.strict.report import write_report
from placeprobe.workflow.job import publishing

with publishing(snakemake) as strict:
    output, paper = snakemake.output, snakemake.params.paper.study
    write_report(strict, paper, output.report, output.figures, output.latex)
