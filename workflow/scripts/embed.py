"""Run a model over some names in one context, and store each layer's vectors."""

from contextlib import nullcontext

from placeprobe.vectors.store import reduced, store_encoding
from placeprobe.workflow.job import making

with making(snakemake) as embedding:
    names, source, weights = embedding.names, embedding.source, embedding.weights
    dtype = getattr(source, "store", "float32")
    reading = weights.reading(source, embedding.step) if weights else nullcontext((source, ""))
    with reading as (model, path):
        contexts, output = [embedding.context], snakemake.output
        for encoded in model.encode(path, names, contexts, embedding.pooling, embedding.device):
            encoded.batches = reduced(encoded.batches, embedding.kept, dtype)
            store_encoding(encoded, len(names), embedding.subject, output.vectors, output.record)
