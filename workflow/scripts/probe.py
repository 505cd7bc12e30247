import numpy as np

from placeprobe.job import job, versions
from placeprobe.places.dataset import Dataset
from placeprobe.probing.fit import fit_block
from placeprobe.probing.probes.probe import Block
from placeprobe.probing.stored import place_vectors, save_fits
from placeprobe.registry import build
from placeprobe.vectors.average import average, count_layers

with job(snakemake) as settings:
    dataset = Dataset.load(snakemake.input.places, snakemake.input.borders)
    task, probe = build(settings["task"]), build(settings["probe"])
    block = Block(settings["seed"], settings["permutations"], task.classifies, settings["device"])
    if shards := settings["shards"]:
        layers = ((str(i), average(shards, [i])) for i in range(count_layers(shards)))
    else:
        layers = [("mean", np.load(snakemake.input.vectors))]
    outcomes = {}
    for layer, stored in layers:
        vectors = place_vectors(stored, dataset.places, snakemake.input.common)
        outcomes[layer] = fit_block(vectors, dataset, task, probe, block)
    notes = {"device": block.device, "versions": versions("numpy", "scikit-learn", "torch")}
    save_fits(outcomes, notes, snakemake.output.scores, snakemake.output.predictions)
