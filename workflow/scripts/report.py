from placeprobe.job import job
from placeprobe.reporting.report import write_report

with job(snakemake) as index:
    output = snakemake.output
    write_report(index, snakemake.params.paper, output.report, output.figures, output.latex)
