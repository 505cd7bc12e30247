"""Fit a probe and its controls in each language, and test them in every language."""

import numpy as np

from placeprobe.files import write_array, write_json
from placeprobe.probing.fit import TooFewPlaces
from placeprobe.probing.probes.probe import Block
from placeprobe.studies.languages.steps.transfer import transfer
from placeprobe.workflow.job import making

with making(snakemake) as fit:
    shape, why = (len(fit.names), fit.places.count), None
    vectors = np.zeros((*shape, 1))  # The baselines read no vectors.
    if fit.vectors:
        vectors = np.stack([language.by_place() for language in fit.vectors])
    places, block = fit.places.table(), Block(fit.seed, range(1 + fit.controls))
    try:
        km = transfer(vectors, fit.names, places, fit.counted(), fit.split, fit.probe, block)
    except TooFewPlaces as error:
        km, why = np.full((2, shape[0], *shape), np.nan), str(error)
    write_array(snakemake.output.errors, km.astype(np.float32))
    write_json(snakemake.output.record, {"why": why})
