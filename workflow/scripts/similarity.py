"""Compare the cosines between places of one country with those between countries."""

from placeprobe.files import write_json
from placeprobe.probing.fit import TooFewPlaces
from placeprobe.probing.similarity import similarity
from placeprobe.workflow.job import making

with making(snakemake) as analysis:
    try:
        record = similarity(analysis.mean_vectors(), analysis.places.table())
    except TooFewPlaces as error:
        record = {"why": str(error)}
    write_json(snakemake.output.record, record)
