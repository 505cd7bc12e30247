import pandas as pd

from placeprobe.files import write_csv
from placeprobe.reporting.markup import write_markdown
from placeprobe.studies.nplm.report import nplm_document
from placeprobe.studies.nplm.runs import export_vectors, read_runs
from placeprobe.workflow.job import publishing

with publishing(snakemake) as (stacks, output):
    runs = read_runs(stacks)
    export_vectors(runs, output.vectors)
    write_csv(output.runs, pd.concat(run.finals() for run in runs))
    write_markdown(output.report, nplm_document(runs, output.figures))
