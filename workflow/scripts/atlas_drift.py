"""Measure for each layer how far training has moved a name's vector, relative to its length."""

import numpy as np

from placeprobe.files import write_json
from placeprobe.vectors.average import average, count_layers, distinct
from placeprobe.workflow.job import making

with making(snakemake) as drift:
    before, after, record = drift.before.paths(), drift.after.paths(), {}
    names = distinct(drift.places.table()["name"])
    mentioned = np.isin(names, drift.corpus.record()["mentioned"])
    for layer in range(count_layers(before)):
        old, new = average(before, [layer]), average(after, [layer])
        relative = np.linalg.norm(new - old, axis=1) / np.linalg.norm(old, axis=1)
        for group, members in (("mentioned", mentioned), ("unmentioned", ~mentioned)):
            if (known := members & np.isfinite(relative)).any():
                record.setdefault(group, []).append(float(relative[known].mean()))
    write_json(snakemake.output.record, record)
