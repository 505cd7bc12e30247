import pandas as pd

from placeprobe.files import write_csv
from placeprobe.job import job
from placeprobe.nplm.report import nplm_document
from placeprobe.nplm.runs import export_vectors, read_runs
from placeprobe.reporting.markup import write_markdown

with job(snakemake) as index:
    runs = read_runs(index)
    export_vectors(runs, snakemake.output.vectors)
    write_csv(snakemake.output.runs, pd.concat(run.finals() for run in runs))
    write_markdown(snakemake.output.report, nplm_document(runs, snakemake.output.figures))
