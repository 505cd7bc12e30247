import numpy as np
import pandas as pd

from placeprobe.files import write_json
from placeprobe.job import job
from placeprobe.probing.similarity import similarity
from placeprobe.probing.stored import place_vectors

with job(snakemake):
    places = pd.read_parquet(snakemake.input.places)
    vectors = place_vectors(np.load(snakemake.input.vectors), places, snakemake.input.common)
    write_json(snakemake.output.result, similarity(vectors, places))
