"""Write results/nplm.md, and export the trained embeddings."""

import pandas as pd

from placeprobe.files import write_csv
from placeprobe.reporting.markup import write_markdown
from placeprobe.studies.nplm.report import nplm_report
from placeprobe.studies.nplm.runs import export_vectors, read_runs
from placeprobe.workflow.job import publishing

with publishing(snakemake) as (blocks, output):
    runs = read_runs(blocks)
    export_vectors(runs, output.vectors)
    write_csv(output.runs, pd.concat(run.finals() for run in runs))
    write_markdown(output.report, nplm_report(runs), output.figures)
