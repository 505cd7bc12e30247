"""Fine-tune a model on an atlas. After a crash, the job goes on from its last checkpoint."""

import shutil
from pathlib import Path

from placeprobe.errors import InputChanged
from placeprobe.files import write_json
from placeprobe.studies.atlas.steps.finetune import finetune
from placeprobe.vectors.transformer import Transformer
from placeprobe.workflow.job import making

with making(snakemake) as run:
    lines = run.corpus.read(run.variant).splitlines()
    unfinished = Path(run.path(".partial"))  # Snakemake would delete an output after a crash.
    reader = Transformer(trust_remote_code=run.trust_remote_code)
    try:
        with run.base.reading(reader) as (source, path):
            record = finetune(source.open(path), lines, unfinished, run.tuning, run.device)
    except InputChanged:  # The checkpoints may come from other weights than the planned ones.
        shutil.rmtree(unfinished, ignore_errors=True)
        raise
    write_json(snakemake.output.record, record)
    unfinished.rename(snakemake.output.checkpoints)
