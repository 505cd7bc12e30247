"""Which model is best in a setting, and whether it beats the baselines."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from placeprobe.scoring.bootstrap import Estimate
from placeprobe.scoring.condition import Setting
from placeprobe.scoring.formats import digits_for, number


@dataclass(frozen=True)
class Lead:
    """How far a model is ahead of a rival, whichever way the score runs."""

    rival: str
    margin: Estimate
    significant: bool

    @property
    def sign(self) -> int:
        return int(np.sign(self.margin.value)) if self.significant else 0


@dataclass(frozen=True)
class Verdict:
    setting: Setting
    labels: Mapping[str, str]
    best: str
    lead: Lead  # over the baseline that comes closest
    peers: list[str]  # the models that it cannot be told from
    is_on_fewer: bool  # places than other comparisons

    @property
    def is_win(self) -> bool:
        return self.lead.sign > 0

    @property
    def outcome(self) -> str:
        """As in "beats spelling by 1,466 km (935 to 2,047)"."""
        rival = self.labels[self.lead.rival]
        if self.lead.sign:
            return f"{'beats' if self.is_win else 'trails'} {rival} by {self._margin}"
        side = "ahead" if self.lead.margin.value >= 0 else "behind"
        return f"cannot be told from {rival}: it is {side} by {self._margin}"

    @property
    def sentence(self) -> str:
        best, margin = self.labels[self.best], self.lead.margin
        if self.is_win:
            text = f"The best model, {best}, beats the best baseline, "
            text += f"{self.labels[self.lead.rival]}, by {self._margin}"
        else:
            text = f"No model beats every baseline. {best} {self.outcome}"
        if not self.lead.significant and margin.low * margin.high > 0:
            text += ", which does not hold once the number of comparisons is allowed for"
        if self.peers and self.is_win:
            peers = ", ".join(self.labels[peer] for peer in self.peers)
            text += f". {best} cannot be told from {peers}"
        return f"{text}."

    @property
    def _margin(self) -> str:
        margin, task, digits = self.lead.margin, self.setting.task, self.setting.digits
        margin = margin.negated() if margin.value < 0 else margin
        digits = digits_for(margin.value) if digits is None else digits
        value, low, high = (number(x, digits) for x in (margin.value, margin.low, margin.high))
        text = f"{value} {'' if task.locates else 'in '}{task.unit} ({low} to {high})"
        return f"{text}, with n = {margin.n:,} for both" if self.is_on_fewer else text


def verdict(
    setting: Setting, differences: pd.DataFrame, labels: Mapping[str, str], baselines: list[str]
) -> Verdict | None:
    """Only significant leads count: one on a few shared places may be chance."""
    leads = {m: _leads(setting, differences, m) for m in labels if m not in baselines}
    trials = {m: [lead for lead in own if lead.rival in baselines] for m, own in leads.items()}
    closest = {m: min(own, key=lambda e: e.margin.value).margin for m, own in trials.items() if own}
    if not closest:
        return None

    def rank(model: str) -> tuple[bool, int, int, float]:
        beats_all = all(lead.sign > 0 for lead in trials[model])
        balance = sum(lead.sign for lead in leads[model] if lead.rival not in baselines)
        return beats_all, balance, closest[model].n, closest[model].value

    best = max(closest, key=rank)
    lead = min(trials[best], key=lambda lead: (lead.sign, lead.margin.value))
    peers = [each.rival for each in leads[best] if each.rival in leads and not each.sign]
    is_on_fewer = lead.margin.n < setting.rows(differences)["n"].max()
    return Verdict(setting, labels, best, lead, peers, is_on_fewer)


def _leads(setting: Setting, differences: pd.DataFrame, model: str) -> list[Lead]:
    leads = []
    for pair in setting.rows(differences).dropna(subset="value").itertuples():
        ahead = Estimate.of(pair) if setting.task.higher_is_better else Estimate.of(pair).negated()
        if model == pair.first:
            leads.append(Lead(pair.second, ahead, pair.significant))
        elif model == pair.second:
            leads.append(Lead(pair.first, ahead.negated(), pair.significant))
    return leads
