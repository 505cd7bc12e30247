import numpy as np
import pandas as pd

from placeprobe.files import write_json
from placeprobe.job import job
from placeprobe.probing.geometry import anchor_curve, distance_correlation
from placeprobe.probing.stored import place_vectors

with job(snakemake) as settings:
    places = pd.read_parquet(snakemake.input.places)
    vectors = place_vectors(np.load(snakemake.input.vectors), places, snakemake.input.common)
    result = distance_correlation(vectors, places, settings["seed"])
    result["curve"] = anchor_curve(vectors, places, **settings)
    write_json(snakemake.output.result, result)
