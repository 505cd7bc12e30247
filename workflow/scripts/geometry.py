"""Fit probes to a few places (anchors), and correlate vector distances with true ones."""

from placeprobe.files import write_json
from placeprobe.probing.fit import TooFewPlaces
from placeprobe.probing.geometry import anchor_curve, distance_correlation
from placeprobe.workflow.job import making

with making(snakemake) as analysis:
    vectors, places = analysis.mean_vectors(), analysis.places.table()
    try:
        curve = anchor_curve(vectors, places, analysis.alphas, analysis.folds, analysis.seed)
        record = distance_correlation(vectors, places, analysis.seed) | {"curve": curve}
    except TooFewPlaces as error:
        record = {"why": str(error)}
    write_json(snakemake.output.record, record)
