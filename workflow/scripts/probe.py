"""Fit a probe to a block of permutations. Permutation 0 is the real task, the rest are controls."""

from placeprobe.errors import VisibleWarning, warn
from placeprobe.memory import TooLarge
from placeprobe.probing.fit import Outcome, TooFewPlaces, fit_block
from placeprobe.probing.probes.probe import Block
from placeprobe.probing.stored import save_fits
from placeprobe.workflow.job import making

with making(snakemake) as fit:
    dataset, outcomes, why = fit.places.dataset(), {}, None
    block = Block(fit.seed, fit.permutations, fit.task.classifies, fit.device)
    try:
        for layer, vectors in fit.by_place():  # the mean over the layers, or each layer in a sweep
            outcomes[layer] = fit_block(vectors, dataset, fit.task, fit.split, fit.probe, block)
    except (TooFewPlaces, TooLarge) as error:
        retry = " The next run tries again." if isinstance(error, TooLarge) else ""
        outcomes, why = {"mean": Outcome.empty()}, f"{error}{retry}"
        warn(f"{fit.name} is not measured. {why}", VisibleWarning)
    save_fits(outcomes, fit.device, why, snakemake.output.record, snakemake.output.predictions)
