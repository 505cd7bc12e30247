"""Where the errors are: by continent, country, population, tokens and the user's own columns."""

from dataclasses import replace
from typing import Any

from placeprobe.probing.tasks.task import PlaceTask
from placeprobe.reporting.breakdowns import group_table, groupings, groups_by
from placeprobe.reporting.document import Block, Heading, Table
from placeprobe.scoring.fits import read_examples
from placeprobe.studies.strict.results import StrictResults, by_model

EXTREMES = 5


def breakdowns(results: StrictResults) -> list[Block]:
    """Break each score that is a mean over places down by the user's own columns."""
    tables: list[Block] = []
    for position, condition in enumerate(results.conditions, 1):
        if condition.task.is_relative or not isinstance(condition.task, PlaceTask):
            continue
        for index, column in enumerate(results.study.options.breakdowns, 1):
            if column in condition.places:
                examples = _labelled(results, results.examples(condition))
                groups = groups_by(condition.places, column)
                means = condition.table(examples).means_by(dict.fromkeys(examples, groups))
                name = f"breakdown-{position}-{index}"
                caption = f"{condition.title_with_unit}, by {column}"
                table = group_table(name, caption, column, means, condition.digits)
                tables.append(replace(table, folded=len(table.rows) > 20))
            elif (note := f"{condition.name} has no {column} column.") not in tables:
                tables.append(note)
    return [Heading("By your own columns", 3), *tables] if tables else []


def bias(results: StrictResults) -> tuple[list[Block], list[Block]]:
    """Return the first condition's tables by continent and country, and then all other tables."""
    shown: list[Block] = []
    further: list[Block] = []
    for position, condition in enumerate(results.located, 1):
        examples = _labelled(results, results.examples(condition))
        for model, trials in by_model(results.study.balanced, condition).items():
            examples[f"{results.labels[model]}, balanced"] = read_examples(trials)
        scores = condition.table(examples)
        for title, groups in groupings(condition.places, results.vectors(condition.name)).items():
            columns = {}
            for label, own in _labelled(results, groups).items():
                columns[label] = own
                if title == "Continent" and f"{label}, balanced" in examples:
                    columns[f"{label}, balanced"] = own
            means = scores.means_by(columns)
            if title == "Country":
                means = means.sort_values(means.columns[0], ascending=False, kind="stable")
            name = f"bias-{position}-{title.lower()}"
            caption = f"{condition.title}, by {title.lower()}"
            table = group_table(name, caption, title, means, condition.digits)
            if position == 1 and title in ("Continent", "Country"):
                shown.append(table)
            else:
                further.append(replace(table, folded=True))
    introduction = (
        "The tables show the mean error in km over each group's n places. If a model covers fewer "
        "of them, their number is in parentheses. A probe's predictions are pulled towards where "
        "most places are, so remote regions do badly for every model. To allow for that, compare a "
        "model with the baselines, and with its balanced probe. That probe is fitted on a "
        "dataset's first split, with the same weight for every continent."
    )
    return [introduction, *shown] if results.located else [], further


def _labelled(results: StrictResults, by_name: dict[str, Any]) -> dict[str, Any]:
    return {results.labels[model]: value for model, value in by_name.items()}


def extremes(results: StrictResults) -> list[Block]:
    blocks: list[Block] = []
    for position, condition in enumerate(results.mapped, 1):
        rows = []
        examples = results.examples(condition)
        for model in (model for model in examples if model not in results.baselines):
            km = examples[model]["value"].groupby("place").mean().sort_values()
            ends = (km.head(EXTREMES), km.tail(EXTREMES)[::-1])
            names = condition.places["name"]
            listed = (
                "; ".join(f"{names[p]} ({e:,.{condition.digits}f})" for p, e in end.items())
                for end in ends
            )
            rows.append([results.labels[model], *listed])
        caption = f"{condition.title}: the places with the smallest and largest errors (km)"
        header = ["Model", "Best", "Worst"]
        blocks.append(Table(f"extremes-{position}", caption, header, rows, 3, folded=True))
    return blocks
