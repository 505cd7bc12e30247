"""How tables.md opens: the best score of each task on each dataset."""

import math
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from placeprobe.probing.tasks.population import Population
from placeprobe.reporting.document import Block
from placeprobe.scoring.fits import against_controls, read_examples
from placeprobe.scoring.formats import number
from placeprobe.scoring.study import Trial
from placeprobe.studies.paper.grid import Paper
from placeprobe.studies.paper.luck import ConstantGuess, mean_r2
from placeprobe.studies.paper.similarity import gather_similarity

#: A smaller difference may come from rounding in float32.
ROUNDING = 1e-5
CONSTANT = "a constant guess"
CAUTION = (
    "The paper's protocol tests few places, so which model does best can be the luck of the split. "
    "To compare the models with each other and with stronger baselines, build results/report.html."
)


def found(paper: Paper, constant: ConstantGuess) -> list[Block]:
    grouped: dict[tuple[str, str], list[Trial]] = defaultdict(list)
    for trial in sorted(paper.trials, key=lambda t: paper.tasks.index(t.design.name)):
        if trial.context == "mean":
            grouped[trial.design.name, trial.dataset].append(trial)
    blocks: list[Block] = [_best(paper, constant, trials) for trials in grouped.values()]
    similarity = gather_similarity(paper).dropna(subset="gap")
    for dataset, own in similarity.groupby("dataset", sort=False):
        blocks.append(f"Similarity, {dataset}: {_widest_gap(paper, own)}")
    return [*blocks, CAUTION] if blocks else ["No task of the paper's protocol was measured."]


def _widest_gap(paper: Paper, similarity: pd.DataFrame) -> str:
    """Name the model with the largest gap between the cosines within and across countries."""
    best = similarity.loc[similarity["gap"].idxmax()]
    if best["gap"] < ROUNDING:
        return "no model puts places of one country closer together than those of two countries."
    return (
        f"{paper.labels[best['model']]} separates countries best. The cosine between places of "
        f"one country is {number(best['gap'])} higher than between places of different countries."
    )


def _best(paper: Paper, constant: ConstantGuess, trials: list[Trial]) -> str:
    """Name the best model and probe for one task and dataset, and test it against a constant.

    The gain over the control decides which is best, because models may cover different places.
    """
    task, opening = trials[0].design.task, f"{trials[0].design.task.title}, {trials[0].dataset}:"
    fitted = defaultdict(list)
    for trial in trials:
        if not trial.why_unmeasured():
            probe = paper.probe_titles[trial.probe]
            fitted[f"{paper.labels[trial.model]} with the {probe} probe"].append(trial)
    if not fitted:
        return f"{opening} no model could be measured. The section “Not measured” says why."
    condition = constant.conditions[trials[0].dataset, trials[0].design.name]
    scores = condition.table({name: read_examples(own) for name, own in fitted.items()})
    guesses = {(CONSTANT, name): constant.values(own) for name, own in fitted.items()}
    paired = replace(scores, refits=guesses).differences(guesses)
    leads = {name: paired.lead_over([CONSTANT], name) for name in fitted}
    means = pd.DataFrame({name: against_controls(own).mean() for name, own in fitted.items()}).T
    winners = [name for name, lead in leads.items() if lead and lead.sign > 0]
    candidates = winners or [name for name in fitted if _is_ahead(constant, fitted[name])]
    meaning = f" That is {task.meaning}" if isinstance(task, Population) else ""
    if not candidates:
        guess = max(guesses.values(), key=len).groupby("seed").mean().mean()
        text = f"no model is significantly better than {CONSTANT}, which scores {number(guess)}"
        return f"{opening} {text} {task.unit}.{meaning}"
    ascending = [False, not task.higher_is_better]
    best = means.loc[candidates].sort_values(["gain", "real"], ascending=ascending).iloc[0]
    verb = "does best, with" if len(means) > 1 else "scores"
    text = f"{opening} {best.name} {verb} {number(best['real'])} {task.unit}"
    if not math.isnan(best["gain"]):
        gain = f"{task.gain_heading} {number(best['gain'])}"
        text += f", against its control's {number(best['control'])} ({gain})"
    if best["n"] < (most := means["n"].max()):
        text += f", but on {best['n']:,.0f} test examples where others have up to {most:,.0f}"
    lead = leads[best.name]
    test = lead.sentence("It", CONSTANT) if lead else "Too few places were tested for a comparison."
    return f"{text}.{meaning} {test}"


def _is_ahead(constant: ConstantGuess, trials: list[Trial]) -> bool:
    """Tell whether a probe that is not significantly better than a constant is worth naming.

    It needs a better score and a larger gain than the constant guess. With a squared error it also
    needs an R² above 0, since the test places' own mean is a constant too.
    """
    task, own = trials[0].design.task, against_controls(trials).mean()
    guess = constant.values(trials).groupby("seed").mean().mean()
    lead = (own["real"] - guess) * (1 if task.higher_is_better else -1)
    has_less_gain = own["gain"] <= np.mean([constant.gain(trial) for trial in trials])
    explains = task.metric != "mse" or np.mean([mean_r2(trial) for trial in trials]) > 0
    return lead > ROUNDING * abs(guess) and not has_less_gain and bool(explains)
