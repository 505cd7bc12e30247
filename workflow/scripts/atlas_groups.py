"""Fit one probe to the places that the atlas mentions, and another to the rest."""

from placeprobe.probing.stored import save_refits
from placeprobe.workflow.job import making

with making(snakemake) as fit:
    mentioned = fit.corpus.mentions(fit.places.table())
    subsets = {"mentioned": mentioned, "unmentioned": ~mentioned}
    outcomes = fit.fit_within(subsets)
    save_refits(outcomes, list(subsets), snakemake.output.record, snakemake.output.predictions)
