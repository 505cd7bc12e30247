"""Count a model's parameters. A transformer's weights need not be read for that."""

from placeprobe.files import write_json
from placeprobe.vectors.sentence import Sentence
from placeprobe.vectors.transformer import Transformer
from placeprobe.workflow.job import making

with making(snakemake) as parameters:
    origin = parameters.weights.origin
    kind = Sentence if origin.kind == Sentence.kind else Transformer
    reader = kind(trust_remote_code=origin.trust_remote_code)
    with parameters.weights.reading(reader) as (source, path):
        if kind is Sentence:
            count = source.count_parameters(path)
        else:
            count = source.open(path).count_parameters()
    write_json(snakemake.output.record, {"parameters": count})
