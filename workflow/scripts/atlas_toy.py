from pathlib import Path

from placeprobe.atlas.toy import train_toy
from placeprobe.config.studies import AtlasToy
from placeprobe.files import read_json, write_json
from placeprobe.job import job

with job(snakemake) as settings:
    toy = AtlasToy(**settings["toy"])
    text = Path(snakemake.input.text).read_text(encoding="utf-8")
    names = read_json(snakemake.input.corpus)["mentioned"]
    folder = Path(snakemake.output.run).with_suffix("")
    write_json(snakemake.output.run, train_toy(text, names, toy, toy.seeds[0], folder))
