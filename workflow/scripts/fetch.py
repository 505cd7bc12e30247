"""Download a model or check a local one, and record where its files are."""

from dataclasses import asdict

from placeprobe.files import write_json
from placeprobe.pieces.inputs import FED_AS_TRAINED
from placeprobe.vectors.fetching import fetch_model
from placeprobe.workflow.job import making

with making(snakemake) as model:
    with model.unchanged():
        files = fetch_model(model.origin)
    model.require_layers(files.layers, files.narrows)
    write_json(snakemake.output.record, asdict(files) | {FED_AS_TRAINED: True})
