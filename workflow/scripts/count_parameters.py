"""Count a model's parameters, without reading its weights."""

from placeprobe.files import write_json
from placeprobe.vectors.transformer import Transformer
from placeprobe.workflow.job import making

with making(snakemake) as parameters:
    reader = Transformer(trust_remote_code=parameters.weights.origin.trust_remote_code)
    with parameters.weights.reading(reader) as (source, path):
        count = source.open(path).count_parameters()
    write_json(snakemake.output.record, {"parameters": count})
