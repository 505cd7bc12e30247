"""The strict protocol's scores: findings, each setting in full, and paired differences."""

from itertools import combinations

from placeprobe.probing.metrics import TITLES
from placeprobe.reporting.document import Block, Heading, Table
from placeprobe.reporting.formats import NOTHING, number
from placeprobe.studies.common.setting import Setting
from placeprobe.studies.strict.results import StrictResults


def findings(results: StrictResults) -> list[Block]:
    settings = results.settings
    if not settings:
        return ["No probing task was run, so the strict protocol has nothing to show."]
    rows = []
    for entrant in results.comparison.models:
        name, absent = entrant.model.name, "unavailable" if entrant.unavailable else NOTHING
        cells = [s.score(name).text(s.digits) if name in s.examples else absent for s in settings]
        rows.append([entrant.model.label, *cells])
    if any(centres := [setting.centre_error() for setting in settings]):
        rows.append(["the true country's centre", *(c.text(0) if c else NOTHING for c in centres)])
    higher = " and ".join(dict.fromkeys(s.task.unit for s in settings if s.task.higher_is_better))
    caption = (
        "Scores on places that the probe never saw, with 95% intervals. Lower is better"
        f"{f', except for {higher}' if higher else ''}. "
        "A model knows something only where it beats the baselines below it."
    )
    header = ["Model", *(setting.title_with_unit for setting in settings)]
    verdicts = filter(None, (_verdict(results, setting) for setting in settings))
    return [Table("findings", caption, header, rows), *verdicts]


def _verdict(results: StrictResults, setting: Setting[str]) -> str | None:
    baselines = [model for model in setting.examples if model in results.baselines]
    models = [model for model in setting.examples if model not in baselines]
    if not models or not baselines:
        return None
    best, rival = setting.best(models), setting.best(baselines)
    difference = setting.difference(best, rival)
    ahead = (difference.value > 0) == setting.task.higher_is_better
    verb = "cannot be told from" if not difference.excludes_zero else "beats" if ahead else "trails"
    return (
        f"{setting.title}. The best model, {results.labels[best]}, {verb} the best baseline, "
        f"{results.labels[rival]}. The difference in {setting.task.unit} is "
        f"{difference.text(setting.digits)}."
    )


def details(results: StrictResults) -> list[Block]:
    study = results.study
    return [
        "Ridge regression on standardised vectors, tuned on the training places alone, predicts a "
        "point on the sphere or log10 of the population. Logistic regression predicts borders. "
        f"Every place is tested once in {study.folds} folds, and scores are "
        f"averaged over {len(study.comparison.seeds)} seed(s). The random split keeps places "
        f"of one name together. Intervals come from {study.bootstrap:,} resamples of names, or "
        "of countries where those are held out.",
        "The control is the same probe with shuffled targets. PER is the share of the control's "
        "error that the probe removes, and selectivity is the accuracy that it adds. Proximity "
        "error is the share of other places predicted nearer to a place than it is itself: 0 is "
        "perfect, and 0.5 is chance.",
        "The baselines are a constant guess, random vectors, and character n-grams, which know "
        "only a name's spelling.",
        *(_setting_table(results, s, i) for i, s in enumerate(results.settings, 1)),
    ]


def _setting_table(results: StrictResults, setting: Setting[str], position: int) -> Table:
    scores = setting.rows(results.scores).query("layer == 'mean' and permutation == 0")
    task, design = setting.task, setting.design
    means = scores.groupby(["model", "metric"])["value"].mean()
    further = [metric for metric in scores["metric"].unique() if metric != task.metric]
    rows = [
        [
            results.labels[model],
            f"{scores.loc[scores['model'] == model, 'n'].mean():,.0f}",
            setting.score(model).text(setting.digits),
            number(examples["control"].mean(), setting.digits),
            setting.gain(examples).text(3),
            *(number(means[model, metric]) for metric in further),
        ]
        for model, examples in setting.examples.items()
    ]
    header = ["Model", "n", task.heading, "Control", task.gain_heading]
    header += [TITLES.get(metric, metric) for metric in further]
    name = f"strict-{position}-{design.name}-{design.split.name}"
    return Table(name, setting.title, header, rows)


def differences(results: StrictResults) -> list[Block]:
    if not results.settings:
        return []
    rows = []
    for first, second in combinations(results.settings[0].examples, 2):
        if first in results.baselines and second in results.baselines:
            continue
        estimates = [(s.difference(first, second), s.digits) for s in results.settings]
        cells = [e.text(digits) + " †" * e.excludes_zero for e, digits in estimates]
        rows.append([f"{results.labels[first]} − {results.labels[second]}", *cells])
    caption = (
        "The first model's score minus the second's, on the places that both cover. † marks an "
        "interval that leaves out 0. The intervals are not widened for the number of comparisons."
    )
    header = ["Models", *(s.title_with_unit for s in results.settings)]
    table = Table("differences", caption, header, rows)
    return [Heading("Paired differences", 3), table] if rows else []
