"""Gather the similarity analysis of every model."""

from placeprobe.files import write_csv
from placeprobe.studies.paper.similarity import gather_similarity
from placeprobe.workflow.job import publishing

with publishing(snakemake) as (paper, output):
    write_csv(output.table, gather_similarity(paper).drop(columns="histograms"))
