"""How tables.md opens: the best score of each task on each dataset."""

import math
from collections import defaultdict

import numpy as np
import pandas as pd

from placeprobe.probing.tasks.population import Population
from placeprobe.reporting.document import Block
from placeprobe.scoring.fits import against_controls
from placeprobe.scoring.formats import number
from placeprobe.scoring.study import Comparison, Trial
from placeprobe.studies.paper.grid import Paper
from placeprobe.studies.paper.luck import ConstantGuess, mean_r2
from placeprobe.studies.paper.similarity import gather_similarity

#: A smaller difference may come from rounding in float32.
ROUNDING = 1e-5
CAUTION = (
    "These have no intervals, and can be the luck of the split. The strict protocol of "
    "results/report.html tests the models against baselines."
)


def found(paper: Paper, constant: ConstantGuess) -> list[Block]:
    comparison = paper.comparison
    grouped: dict[tuple[str, str], list[Trial]] = defaultdict(list)
    for trial in sorted(comparison.trials, key=lambda t: comparison.tasks.index(t.design.name)):
        if trial.context == "mean":
            grouped[trial.design.name, trial.dataset].append(trial)
    blocks: list[Block] = [_best(comparison, constant, trials) for trials in grouped.values()]
    similarity = gather_similarity(paper).dropna(subset="gap")
    for dataset, own in similarity.groupby("dataset", sort=False):
        blocks.append(f"Similarity, {dataset}: {_widest_gap(comparison, own)}")
    return [*blocks, CAUTION] if blocks else ["No task of the paper's protocol was measured."]


def _widest_gap(comparison: Comparison, similarity: pd.DataFrame) -> str:
    """One vector for every name has a gap of 0."""
    best = similarity.loc[similarity["gap"].idxmax()]
    if best["gap"] < ROUNDING:
        return "no model has places of one country closer together than others."
    return (
        f"{comparison.labels[best['model']]} has the widest gap between places of one country and "
        f"others, {number(best['gap'])} in cosine."
    )


def _best(comparison: Comparison, constant: ConstantGuess, trials: list[Trial]) -> str:
    """Of one task and dataset. It goes by the gain, as models may cover different places."""
    task, grouped = trials[0].design.task, defaultdict(list)
    for trial in trials:
        if not trial.why_unmeasured():
            grouped[trial.model, trial.probe].append(trial)
    opening = f"{task.title}, {trials[0].dataset}:"
    if not grouped:
        return f"{opening} no model could be measured. The section “Not measured” says why."
    means = pd.DataFrame([_means(constant, own) for own in grouped.values()], index=list(grouped))
    means = means.sort_values(["gain", "real"], ascending=[False, not task.higher_is_better])
    winners = means[means["beats_constant"]]
    if winners.empty:
        widest = means.loc[[means["n"].idxmax()]].iloc[0]
        text = f"{opening} no model clearly beats a constant guess, which scores "
        text += f"{number(widest['constant'])} {task.unit}"
    else:
        (model, probe), best = winners.index[0], winners.iloc[0]
        subject = f"{comparison.labels[model]} with the {comparison.probe_titles[probe]} probe"
        verb = "does best, with" if len(means) > 1 else "scores"
        text = f"{opening} {subject} {verb} {number(best['real'])} {task.unit}"
        if not math.isnan(best["gain"]):
            gain = f"{task.gain_heading} {number(best['gain'])}"
            text += f", against its control's {number(best['control'])} ({gain})"
        if best["n"] < (most := means["n"].max()):
            text += f", but on {best['n']:,.0f} test examples where others have up to {most:,.0f}"
    return f"{text}. That is {task.meaning}" if isinstance(task, Population) else f"{text}."


def _means(constant: ConstantGuess, trials: list[Trial]) -> dict[str, float]:
    """Of one model and probe, over the seeds.

    To beat a constant guess, it must have the better score and the larger gain. For a squared error
    it also needs an R² above 0, since the test places' own mean is a constant too.
    """
    task, own = trials[0].design.task, against_controls(trials).mean()
    guess = pd.DataFrame(map(constant.scores, trials)).mean()
    lead = (own["real"] - guess["real"]) * (1 if task.higher_is_better else -1)
    beats = lead > ROUNDING * abs(guess["real"]) and not own["gain"] <= guess["gain"]
    if beats and task.metric == "mse":
        beats = np.mean([mean_r2(trial) for trial in trials]) > 0
    return {**own, "constant": guess["real"], "beats_constant": bool(beats)}
