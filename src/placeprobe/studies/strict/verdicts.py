"""Which model is best in a setting, and whether it beats the baselines."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from placeprobe.reporting.uncertainty import Estimate
from placeprobe.studies.common.setting import Setting


@dataclass(frozen=True)
class Lead:
    """How far a model is ahead of a rival, whichever way the score runs."""

    rival: str
    margin: float
    significant: bool
    difference: Estimate  # as differences.csv has it


def verdict(
    setting: Setting, differences: pd.DataFrame, labels: Mapping[str, str], baselines: list[str]
) -> str | None:
    """Only significant leads count: one on a few shared places may be chance."""
    leads = {m: _leads(setting, differences, m) for m in labels if m not in baselines}
    trials = {m: [lead for lead in own if lead.rival in baselines] for m, own in leads.items()}
    closest = {m: min(own, key=lambda lead: lead.margin) for m, own in trials.items() if own}
    if not closest:
        return None

    def wins(lead: Lead) -> int:
        return int(np.sign(lead.margin)) if lead.significant else 0

    def rank(model: str) -> tuple[bool, int, int, float]:
        beats_all = all(wins(lead) > 0 for lead in trials[model])
        balance = sum(wins(lead) for lead in leads[model] if lead.rival not in baselines)
        return beats_all, balance, closest[model].difference.n, closest[model].margin

    best = max(closest, key=rank)
    lead = min(trials[best], key=lambda lead: (wins(lead), lead.margin))
    if wins(lead) > 0:
        text = f"The best model, {labels[best]}, beats the best baseline, {labels[lead.rival]}"
    else:
        verb = "trails" if lead.significant else "cannot be told from"
        text = f"No model beats every baseline: {labels[best]} {verb} {labels[lead.rival]}"
    text += f". The difference in {setting.task.unit} is {lead.difference.text(setting.digits)}"
    if lead.difference.n < setting.rows(differences)["n"].max():
        text += f", with n = {lead.difference.n:,} for both"
    if not lead.significant and lead.difference.low * lead.difference.high > 0:
        text += ", which does not hold once the number of comparisons is allowed for"
    peers = [labels[each.rival] for each in leads[best] if each.rival in leads and not wins(each)]
    if peers and wins(lead) > 0:
        text += f". {labels[best]} cannot be told from {', '.join(peers)}"
    return f"{setting.title}. {text}."


def _leads(setting: Setting, differences: pd.DataFrame, model: str) -> list[Lead]:
    leads, direction = [], 1 if setting.task.higher_is_better else -1
    for pair in setting.rows(differences).dropna(subset="value").itertuples():
        difference = Estimate.of(pair)
        if model == pair.first:
            leads.append(Lead(pair.second, direction * pair.value, pair.significant, difference))
        elif model == pair.second:
            leads.append(Lead(pair.first, -direction * pair.value, pair.significant, difference))
    return leads
