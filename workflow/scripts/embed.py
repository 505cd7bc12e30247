from placeprobe.files import read_json, write_json
from placeprobe.job import job, versions
from placeprobe.plan.inputs import model_path
from placeprobe.registry import build
from placeprobe.vectors.progress import with_progress
from placeprobe.vectors.store import write_layers

with job(snakemake) as settings:
    recipe, names = settings["source"], settings["names"]
    if record := snakemake.input.get("record"):
        recipe["path"] = model_path(read_json(record))
    source = build(recipe)
    with source.opened(settings["device"]):
        encoding = source.encode(names, settings["context"], settings["pooling"])
        batches = with_progress(encoding.batches, len(names), settings["label"])
        write_layers(snakemake.output.vectors, len(names), batches)
    notes = encoding.notes | {"versions": versions("torch", "transformers", "gensim")}
    write_json(snakemake.output.facts, {"per_name": encoding.per_name, "notes": notes})
