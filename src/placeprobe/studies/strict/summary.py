"""summary.csv and differences.csv: the scores with intervals, from which all verdicts are drawn."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from placeprobe.reporting.uncertainty import Estimate, significant
from placeprobe.studies.common.scores import read_refits, scored_on
from placeprobe.studies.common.setting import Setting
from placeprobe.studies.strict.references import references
from placeprobe.studies.strict.results import StrictResults, by_model

KEYS = ["dataset", "task", "split"]
ESTIMATE = ["value", "low", "high"]
ROLES = ["model", "baseline", "reference"]


def summary(results: StrictResults) -> pd.DataFrame:
    """Each model on the places that it covers. Models come first, then baselines and references."""
    rows = []
    for setting in results.settings:
        task, comparison = setting.task, results.comparison
        covered = {m: scored_on(comparison, m, setting.name) for m in results.examples(setting)}
        for model, examples in results.examples(setting).items():
            found = {task.metric: setting.score(examples)}
            if results.comparison.controls:
                found["control"] = setting.score(examples.assign(real=examples["control"]))
                found[task.gain_metric] = setting.gain(examples, covered[model])
            role = "baseline" if model in results.baselines else "model"
            rows += [_row(setting, e, model=model, metric=m, role=role) for m, e in found.items()]
        by_any = np.any(list(covered.values()), axis=0)
        for name, values in references(setting, comparison.seeds, by_any).items():
            estimate = setting.bootstrap.mean(values)
            rows.append(_row(setting, estimate, model=name, metric=task.metric, role="reference"))
    rows.sort(key=lambda row: ROLES.index(row["role"]))
    return pd.DataFrame(rows, columns=["model", *KEYS, "metric", *ESTIMATE, "n", "role"])


def differences(results: StrictResults) -> pd.DataFrame:
    """The first's score minus the second's, both trained and tested on the places of both."""
    rows = []
    for setting in results.settings:
        models = sorted(results.examples(setting), key=lambda model: model in results.baselines)
        pairs, met = list(combinations(models, 2)), _meetings(results, setting)
        estimates = [setting.difference(met[a, b], met[b, a]) for a, b in pairs]
        for (a, b), each, verdict in zip(pairs, estimates, significant(estimates), strict=True):
            labels = {"first": a, "second": b, "metric": setting.task.metric}
            rows.append(_row(setting, each, **labels, significant=verdict))
    columns = ["first", "second", *KEYS, *ESTIMATE, "significant", "metric", "n"]
    return pd.DataFrame(rows, columns=columns)


def _meetings(results: StrictResults, setting: Setting) -> dict[tuple[str, str], pd.DataFrame]:
    """For a model and a rival, the model's examples when only the rival's places count."""
    own, rematches = results.examples(setting), by_model(results.study.rematches, setting)
    vectors = {c.model: c.piece for c in results.comparison.vectors if c.dataset == setting.name}
    met: dict[tuple[str, str], pd.DataFrame] = {}
    for model, examples in own.items():
        refitted = read_refits(rematches.get(model, []))
        met |= {(model, rival): refitted.get(vectors[rival].digest, examples) for rival in own}
    return met


def _row(setting: Setting, estimate: Estimate, **labels: Any) -> dict[str, Any]:
    return setting.key | vars(estimate) | labels
