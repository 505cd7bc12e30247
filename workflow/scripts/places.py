from placeprobe.job import job
from placeprobe.places.dataset import Dataset, read_places
from placeprobe.plan.inputs import require_unchanged

with job(snakemake) as settings:
    dataset = Dataset.of(read_places(**settings["reading"]), settings["borders"])
    require_unchanged(settings["reading"]["source"], settings["fingerprint"], dataset.fingerprint())
    dataset.save(snakemake.output.places, snakemake.output.borders)
