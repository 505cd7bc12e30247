import numpy as np
import pandas as pd

from placeprobe.atlas.drift import drift
from placeprobe.files import read_json, write_json
from placeprobe.job import job
from placeprobe.vectors.average import distinct

with job(snakemake) as settings:
    names = distinct(pd.read_parquet(snakemake.input.places)["name"])
    mentioned = np.isin(names, read_json(snakemake.input.corpus)["mentioned"])
    write_json(snakemake.output.result, drift(settings["before"], settings["after"], mentioned))
