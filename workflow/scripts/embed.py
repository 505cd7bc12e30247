"""Run a model over some names in one context, and store each layer's vectors."""

from contextlib import nullcontext

from placeprobe.files import write_json
from placeprobe.software import versions
from placeprobe.vectors.store import reduced, with_progress, write_layers
from placeprobe.workflow.job import making

with making(snakemake) as embedding:
    names, source, weights = embedding.names, embedding.source, embedding.weights
    dtype = getattr(source, "store", "float32")
    libraries = ["torch", "transformers", "sentence_transformers", "gensim"]
    reading = weights.reading(source, embedding.step) if weights else nullcontext((source, ""))
    with reading as (model, path):
        contexts, output = [embedding.context], snakemake.output
        for encoded in model.encode(path, names, contexts, embedding.pooling, embedding.device):
            batches = with_progress(encoded.batches, len(names), embedding.subject)
            write_layers(output.vectors, len(names), reduced(batches, embedding.kept, dtype))
            notes = {**encoded.notes, "versions": versions(*libraries)}
            write_json(output.record, {"per_name": encoded.per_name, "notes": notes})
