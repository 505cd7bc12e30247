"""Write a model's score for every place as one .bench file."""

from pathlib import Path

from placeprobe.studies.bench.scoring import result_of
from placeprobe.workflow.job import publishing
from placeprobe.workflow.public_files import set_aside

with publishing(snakemake) as (bench, output):
    result = result_of(bench, bench.run(snakemake.wildcards.model))
    result.write(output.result)
    if result.differs_from(earlier := Path(snakemake.output.result)):
        set_aside(earlier, "holds another result")
