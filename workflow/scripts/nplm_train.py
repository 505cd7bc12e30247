"""Train the toy model on one experiment, with a block of seeds at once."""

from placeprobe.files import write_array, write_json
from placeprobe.pieces.recipe import require_unchanged
from placeprobe.studies.nplm.steps.corpus import texts_digest
from placeprobe.studies.nplm.steps.experiment import run_experiment
from placeprobe.workflow.job import making

with making(snakemake) as training:
    experiment = training.experiment
    require_unchanged(experiment.corpus, training.texts, texts_digest(experiment))
    record, embeddings = run_experiment(experiment, experiment.seeds)
    write_array(snakemake.output.vectors, embeddings)
    write_json(snakemake.output.record, record)
