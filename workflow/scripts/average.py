"""Average the stored vectors over layers and contexts, which leaves one vector for each name."""

from placeprobe.files import write_array, write_json
from placeprobe.vectors.average import average, count_layers, merge_facts
from placeprobe.workflow.job import making

with making(snakemake) as mean:
    arrays, has_only_used_layers = mean.states.paths(), mean.states.embeddings[0][0].kept
    layers = range(count_layers(arrays)) if has_only_used_layers else mean.layers
    vectors = average(arrays, layers, mean.subject)
    write_array(snakemake.output.vectors, vectors)
    write_json(snakemake.output.record, merge_facts(mean.states.paths(".json"), vectors))
