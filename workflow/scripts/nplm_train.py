from placeprobe.config.studies import Experiment
from placeprobe.files import write_array, write_json
from placeprobe.job import job
from placeprobe.nplm.experiment import run_experiment
from placeprobe.plan.inputs import require_unchanged
from placeprobe.plan.nplm import texts_digest

with job(snakemake) as settings:
    experiment = Experiment(**settings["experiment"])
    require_unchanged(experiment.corpus, settings["texts"], texts_digest(experiment))
    record, embeddings = run_experiment(experiment, experiment.seeds)
    write_array(snakemake.output.embeddings, embeddings)
    write_json(snakemake.output.run, record)
