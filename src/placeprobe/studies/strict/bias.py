"""Where the error is: by the user's columns, and by continent, country, size and length of name."""

from dataclasses import replace

from placeprobe.probing.tasks.task import PlaceTask
from placeprobe.reporting.breakdowns import by_group, group_table, groupings, groups_by
from placeprobe.reporting.document import Block, Heading, Table
from placeprobe.scoring.fits import read_examples
from placeprobe.studies.strict.results import StrictResults, by_model

EXTREMES = 5


def breakdowns(results: StrictResults) -> list[Block]:
    """For the tasks whose score is a mean over places."""
    tables: list[Block] = []
    for position, setting in enumerate(results.settings, 1):
        if setting.task.is_relative or not isinstance(setting.task, PlaceTask):
            continue
        for index, column in enumerate(results.study.breakdowns, 1):
            if column in setting.places:
                groups = groups_by(setting.places, column)
                columns = {
                    results.labels[model]: by_group(examples["real"], groups)
                    for model, examples in results.examples(setting).items()
                }
                caption = f"{setting.title_with_unit}, by {column}"
                name = f"breakdown-{position}-{index}"
                table = group_table(name, caption, column, columns, setting.digits)
                tables.append(replace(table, folded=len(table.rows) > 20))
            elif (note := f"{setting.name} has no {column} column.") not in tables:
                tables.append(note)
    return [Heading("By your own columns", 3), *tables] if tables else []


def bias(results: StrictResults) -> tuple[list[Block], list[Block]]:
    """The first setting's continents and countries, and all the rest."""
    shown: list[Block] = []
    further: list[Block] = []
    for position, setting in enumerate(results.located, 1):
        examples, balanced = results.examples(setting), by_model(results.study.balanced, setting)
        cells = (cell for cell in results.comparison.vectors if cell.dataset == setting.name)
        vectors = {cell.model: cell.piece for cell in cells}
        for title, groups in groupings(setting.places, vectors).items():
            columns = {}
            for model, own in groups.items():
                columns[results.labels[model]] = by_group(examples[model]["real"], own)
                if title == "Continent" and model in balanced:
                    errors = read_examples(balanced[model])["real"]
                    columns[f"{results.labels[model]}, balanced"] = by_group(errors, own)
            name, caption = (
                f"bias-{position}-{title.lower()}",
                f"{setting.title}, by {title.lower()}",
            )
            table = group_table(name, caption, title, columns, setting.digits, title == "Country")
            if position == 1 and title in ("Continent", "Country"):
                shown.append(table)
            else:
                further.append(replace(table, folded=True))
    introduction = (
        "The mean error in km over n places. A model with fewer has their number in parentheses. "
        "A probe is drawn towards where most places are, so remote regions do badly for every "
        "model: compare with the baselines, and on a dataset's first split with the balanced "
        "probe, in whose fit every continent weighs the same."
    )
    return [introduction, *shown] if results.located else [], further


def extremes(results: StrictResults) -> list[Block]:
    blocks: list[Block] = []
    for position, setting in enumerate(results.mapped, 1):
        rows = []
        examples = results.examples(setting)
        for model in (model for model in examples if model not in results.baselines):
            km = examples[model]["real"].groupby("place").mean().sort_values()
            ends = (km.head(EXTREMES), km.tail(EXTREMES)[::-1])
            names = setting.places["name"]
            listed = (
                "; ".join(f"{names[p]} ({e:,.{setting.digits}f})" for p, e in end.items())
                for end in ends
            )
            rows.append([results.labels[model], *listed])
        caption = f"{setting.title}: the best and worst placed, with their errors in km"
        header = ["Model", "Best", "Worst"]
        blocks.append(Table(f"extremes-{position}", caption, header, rows, 3, folded=True))
    return blocks
