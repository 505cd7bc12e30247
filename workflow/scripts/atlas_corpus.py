import pandas as pd

from placeprobe.atlas.corpus import make_corpora
from placeprobe.files import write_json, write_text
from placeprobe.job import job
from placeprobe.nplm.corpus import read_text
from placeprobe.plan.digests import digest
from placeprobe.plan.inputs import require_unchanged

with job(snakemake) as settings:
    text = settings["text"] and read_text(settings["text"])
    require_unchanged(settings["text"], settings["content"], settings["text"] and digest(text))
    datasets = [pd.read_parquet(path) for path in snakemake.input.places]
    corpora = make_corpora(datasets, text, **settings["corpus"])
    write_text(snakemake.output.real, corpora.real)
    write_text(snakemake.output.shuffled, corpora.shuffled)
    lines = corpora.real.splitlines()
    facts = {"mentioned": corpora.mentioned, "lines": len(lines), "sample": lines[:3]}
    write_json(snakemake.output.facts, facts)
