"""Comparing the paper's probes with a constant guess, to tell knowledge from luck."""

import math
from collections import defaultdict
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd

from placeprobe.probing.fit import Outcome
from placeprobe.probing.metrics import r2
from placeprobe.probing.tasks.population import Population
from placeprobe.reporting.document import Block, Table, titled
from placeprobe.scoring.fits import against_controls, as_examples, read_examples, scored_on
from placeprobe.scoring.formats import number, spread
from placeprobe.scoring.study import Trial
from placeprobe.studies.paper.grid import Paper
from placeprobe.studies.paper.similarity import gather_similarity


class ConstantGuess:
    """A baseline that predicts the training mean, with a trial's places, split and shuffles."""

    def __init__(self, paper: Paper) -> None:
        self.permutations = range(paper.controls + 1)
        self.scored_on = cache(partial(scored_on, paper))  # Each call reads a model's vectors.
        self.conditions = {
            (t.dataset, t.design.name): paper.condition(t.dataset, t.design) for t in paper.trials
        }

    def outcome(self, trial: Trial) -> Outcome:
        condition = self.conditions[trial.dataset, trial.design.name]
        covered = self.scored_on(trial.model, trial.dataset)
        return condition.constant(covered, trial.seed, self.permutations)

    def gain(self, trial: Trial) -> float:
        """Return the constant's gain over its own controls, or NaN if there are none."""
        task, scores = trial.design.task, self.outcome(trial).scores
        real, *controls = scores.loc[scores["metric"] == task.metric, "value"]
        return float(task.gain(real, np.mean(controls))) if controls else np.nan

    def values(self, trials: list[Trial]) -> pd.Series:
        """Return the constant's score on each example that the trials were tested on."""
        return as_examples(self.outcome(t).predictions.assign(seed=t.seed) for t in trials)["value"]


def luck(paper: Paper, constant: ConstantGuess) -> list[Block]:
    regressions = [t for t in paper.trials if not t.design.task.classifies]
    regressions = [trial for trial in regressions if not trial.why_unmeasured()]
    regressions.sort(key=lambda trial: paper.tasks.index(trial.design.name))
    found = []
    for trial in regressions:
        task = trial.design.task
        row = (trial.design.name, task.title, trial.where)
        if paper.controls and trial.context == "mean":
            measure = f"{task.gain_heading} of a constant guess"
            found.append(((*row, measure), trial.model, trial.seed, constant.gain(trial)))
        measure = f"R², {paper.probe_titles[trial.probe]}"
        found.append(((*row, measure), trial.model, trial.seed, mean_r2(trial)))
    table = pd.DataFrame(found, columns=["row", "model", "seed", "value"]).drop_duplicates()
    rows = [
        [*row[1:], *(spread([*own["value"][own["model"] == m]], 3) for m in paper.labels)]
        for row, own in table.groupby("row", sort=False)
    ]
    caption = (
        "A control's targets are shuffled across the split, so its test places can be harder or "
        "easier than those of the real task. The first row of each group shows how much PER this "
        "luck alone gives: it is the PER of always answering the training mean, with the same "
        "split and shuffles. R² is the share of the test places' variance that a probe explains. "
        "For GPS, it is the mean of the R² of latitude and of longitude. At 0 or below, the probe "
        "is no better than the test places' own mean."
    )
    header = ["Task", "Dataset", "Measure", *paper.labels.values()]
    return titled("Luck or knowledge?", Table("luck", caption, header, rows, labels=3))


def mean_r2(trial: Trial) -> float:
    """Return R², averaged over the task's targets."""
    real = pd.read_parquet(trial.fits[0].path(".parquet"), filters=[("permutation", "==", 0)])
    truth, guess = trial.design.task.truth_and_guess(real)
    return float(np.mean([r2(truth[:, [i]], guess[:, [i]]) for i in range(truth.shape[1])]))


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
