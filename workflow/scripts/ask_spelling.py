"""Answer a question from the spelling of the names alone, by a cross-validated classifier."""

import numpy as np
import pandas as pd
from sklearn.preprocessing import MultiLabelBinarizer

from placeprobe.files import write_json
from placeprobe.probing.probes.sparse_ridge import SparseRidge
from placeprobe.probing.probes.spelling import Spelling
from placeprobe.probing.splits import draw_folds
from placeprobe.workflow.job import making

with making(snakemake) as asked:
    names, coder = pd.Series(asked.names), MultiLabelBinarizer()
    targets, chosen = coder.fit_transform(asked.truths), np.zeros(len(names), int)
    groups, one = pd.factorize(names, sort=True)[0], np.zeros(len(names), int)
    for train, test in draw_folds(groups, min(asked.folds, groups.max() + 1), asked.seed):
        x = Spelling().represent(targets, names, np.flatnonzero(train))
        ridge = SparseRidge(x[train], one[train])
        chosen[test] = ridge.predict(targets[None, train], x[test], one[test], 1.0)[0].argmax(1)
    write_json(snakemake.output.record, {"answer": coder.classes_[chosen].tolist()})
