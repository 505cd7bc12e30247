"""What was found, in plain words and at a glance."""

import math

from placeprobe.reporting.charts import Ranking
from placeprobe.reporting.document import Block, Table
from placeprobe.scoring import references
from placeprobe.scoring.condition import Setting
from placeprobe.scoring.formats import NOTHING, TOO_FEW
from placeprobe.studies.strict.findings import Findings

ROLES = (
    "Bars are 95% intervals, and ★ marks the best model where it beats every baseline. Models are "
    "what is tested. Baselines know nothing, or only how a name is spelt, and a model knows "
    "something only where it beats them. References are no rivals: they are told the place's true "
    "country, continent or group, and only show the scale."
)
ONLY_BASELINES = "only baselines were run"


def in_words(findings: Findings) -> list[Block]:
    """The first question in full, and how the others came out."""
    results, note = findings.results, findings.results.comparison.note
    if not results.settings:
        return ["No probing task was run, so the strict protocol has nothing to show."]
    blocks: list[Block] = [_answer(findings, results.settings[0])]
    verdicts = list(filter(None, map(findings.verdict, results.settings)))
    if len(verdicts) > 1:
        wins = sum(each.is_win for each in verdicts)
        blocks.append(f"A model beats every baseline on {wins} of {len(verdicts)} questions asked.")
    absent = [each.model.label for each in results.comparison.models if each.unavailable]
    if absent:
        blocks.append(f"Unavailable, and so not measured: {', '.join(absent)}.")
    return [*blocks, note] if note else blocks


def glance(findings: Findings) -> list[Block]:
    rows = []
    for setting in findings.results.settings:
        best, found = _best(findings, setting), findings.verdict(setting)
        if best is None:
            why = TOO_FEW if findings.results.models else ONLY_BASELINES
            rows.append([setting.title_with_unit, NOTHING, NOTHING, why])
            continue
        label = findings.results.labels[best] + (" ★" if found and found.is_win else "")
        score = findings.scores(setting)[best].text(setting.digits, findings.most(setting))
        rows.append([setting.title_with_unit, label, score, found.outcome if found else NOTHING])
    header = ["Question", "Best model", "Its score", "Against the best baseline"]
    return [Table("glance", "", header, rows, labels=4)] if rows else []


def rankings(findings: Findings) -> list[Ranking]:
    return [_ranking(findings, setting) for setting in findings.results.settings]


def _ranking(findings: Findings, setting: Setting) -> Ranking:
    results, task, found = findings.results, setting.task, findings.verdict(setting)
    scores = {name: s for name, s in findings.scores(setting).items() if math.isfinite(s.value)}
    names = sorted(scores, key=lambda name: scores[name].value, reverse=task.higher_is_better)
    labels = {
        "Models": {n: results.labels[n] for n in names if n in results.models},
        "Baselines": {n: results.labels[n] for n in names if n in results.baselines},
        "References, told the truth": {
            n: references.label(n) for n in names if n not in results.labels
        },
    }
    most = findings.most(setting)
    groups = [
        (title, [setting.point(label, scores[name], most) for name, label in own.items()])
        for title, own in labels.items()
        if own
    ]
    winner = results.labels[found.best] if found and found.is_win else None
    axis = f"{task.heading} ({'higher' if task.higher_is_better else 'lower'} is better)"
    return Ranking(setting.title, axis, groups, winner, _answer(findings, setting))


def _best(findings: Findings, setting: Setting) -> str | None:
    if found := findings.verdict(setting):
        return found.best
    scores = findings.scores(setting).items()
    return setting.best_of({name: each for name, each in scores if name in findings.results.models})


def _answer(findings: Findings, setting: Setting) -> str:
    task, best, found = setting.task, _best(findings, setting), findings.verdict(setting)
    text = f"{task.question or f'{task.title}?'} On {setting.name} ({setting.design.split.title}), "
    if best is None:
        return f"{text}{'no model was measured' if findings.results.models else ONLY_BASELINES}."
    label, score = findings.results.labels[best], findings.scores(setting)[best]
    if task.locates:
        text += f"{label} is off by {score.text(setting.digits).replace(' (', ' km (')} on average."
    else:
        text += f"{label} scores {score.text(setting.digits)} in {task.unit}."
    if score.n < (most := findings.most(setting)):
        text += f" That is on the {score.n:,} of {most:,} examples that it covers."
    return f"{text} {found.sentence if found else 'No baseline could be compared with it.'}"
