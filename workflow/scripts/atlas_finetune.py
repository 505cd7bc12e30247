from pathlib import Path

from placeprobe.atlas.finetune import finetune
from placeprobe.files import read_json, write_json
from placeprobe.job import job
from placeprobe.plan.inputs import model_path
from placeprobe.vectors.transformer import Transformer

with job(snakemake) as settings:
    path = model_path(read_json(snakemake.input.record))
    source = Transformer(path, trust_remote_code=settings["trust"])
    lines = Path(snakemake.input.text).read_text(encoding="utf-8").splitlines()
    folder = Path(snakemake.output.run).with_suffix("")
    record = finetune(source, lines, folder, device=settings["device"], **settings["training"])
    write_json(snakemake.output.run, record)
