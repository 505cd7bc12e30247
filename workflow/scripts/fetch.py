from placeprobe.files import write_json
from placeprobe.job import job
from placeprobe.vectors.average import resolve_layers
from placeprobe.vectors.fetch import fetch

with job(snakemake) as settings:
    found = fetch(**settings["arguments"])
    if found["layers"]:
        resolve_layers(settings["layers"], found["layers"], settings["arguments"]["source"])
    asked = {"arguments": settings["arguments"], "content": settings["content"]}
    write_json(snakemake.output.record, found | asked)
