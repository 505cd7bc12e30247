from placeprobe.files import write_array, write_json
from placeprobe.job import job
from placeprobe.vectors.average import average, count_layers, merge_facts, resolve_layers

with job(snakemake) as settings:
    arrays = settings["arrays"]
    layers = resolve_layers(settings["layers"], count_layers(arrays), settings["label"])
    vectors = average(arrays, layers)
    write_array(snakemake.output.vectors, vectors)
    write_json(snakemake.output.facts, merge_facts(settings["facts"], vectors))
