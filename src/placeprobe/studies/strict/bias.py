"""Where the error is: by the user's columns, and by continent, country, size and length of name."""

from dataclasses import replace

import numpy as np
import pandas as pd

from placeprobe.places import gazetteer
from placeprobe.places.columns import label
from placeprobe.probing.tasks.task import PlaceTask
from placeprobe.reporting.document import Block, Heading, Table
from placeprobe.reporting.formats import NOTHING, number
from placeprobe.studies.common.scores import name_facts, read_examples
from placeprobe.studies.common.setting import Setting
from placeprobe.studies.strict.results import StrictResults, by_model

POPULATION_BANDS = {
    0: "under 100,000",
    1e5: "100,000 to 300,000",
    3e5: "300,000 to 1 million",
    1e6: "1 to 3 million",
    3e6: "3 to 10 million",
    1e7: "10 million or more",
}
TOKEN_BANDS = {0: "1", 2: "2", 3: "3", 4: "4", 5: "5 or more"}
EXTREMES = 5


def breakdowns(results: StrictResults) -> list[Block]:
    """For the tasks whose score is a mean over places."""
    tables: list[Block] = []
    for position, setting in enumerate(results.settings, 1):
        if setting.task.is_relative or not isinstance(setting.task, PlaceTask):
            continue
        for index, column in enumerate(results.study.breakdowns, 1):
            if column in setting.places:
                groups = setting.places[column].astype(object).fillna("Unknown").map(label)
                columns = {
                    results.labels[model]: _errors(setting, examples, groups)
                    for model, examples in results.examples(setting).items()
                }
                caption = f"{setting.title_with_unit}, by {column}"
                table = _table(f"breakdown-{position}-{index}", caption, column, columns)
                tables.append(replace(table, folded=len(table.rows) > 20))
            elif (note := f"{setting.name} has no {column} column.") not in tables:
                tables.append(note)
    introduction = "The mean score, and in parentheses the number of places that were tested."
    return [Heading("By your own columns", 3), introduction, *tables] if tables else []


def bias(results: StrictResults) -> list[Block]:
    blocks: list[Block] = []
    for position, setting in enumerate(results.located, 1):
        examples, balanced = results.examples(setting), by_model(results.study.balanced, setting)
        for title, groups in _groupings(results, setting).items():
            columns = {}
            for model, own in groups.items():
                columns[results.labels[model]] = _errors(setting, examples[model], own)
                if title == "Continent" and model in balanced:
                    errors = _errors(setting, read_examples(balanced[model]), own)
                    columns[f"{results.labels[model]}, balanced"] = errors
            name, caption = (
                f"bias-{position}-{title.lower()}",
                f"{setting.title}, by {title.lower()}",
            )
            folded = title == "Country" or setting is not results.located[0]
            blocks.append(replace(_table(name, caption, title, columns), folded=folded))
    introduction = (
        "The mean error in km, and in parentheses the number of places. A probe is drawn towards "
        "where most places are, so remote regions do badly for every model: compare with the "
        "baselines, and on a dataset's first split with the balanced probe, in whose fit every "
        "continent weighs the same."
    )
    return [Heading("Where the errors are", 3), introduction, *blocks] if blocks else []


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
        caption = f"{setting.title}. Errors are in km."
        blocks.append(Table(f"extremes-{position}", caption, ["Model", "Best", "Worst"], rows, 3))
    return [Heading("The best and worst placed", 3), *blocks] if blocks else []


def _groupings(results: StrictResults, setting: Setting) -> dict[str, dict[str, pd.Series]]:
    """For each way to group the places, each model's groups."""
    places, shared = setting.places, {}
    if "country" in places:
        shared["Continent"] = gazetteer.continents_of(places)
        shared["Country"] = gazetteer.country_names(places)
    if "population" in places:
        shared["Population"] = _banded(places["population"].replace(0, np.nan), POPULATION_BANDS)
    groupings = {
        title: dict.fromkeys(results.examples(setting), groups) for title, groups in shared.items()
    }
    for cell in results.comparison.vectors:
        if cell.dataset == setting.name and "tokens" in (facts := name_facts(cell.piece, places)):
            groupings.setdefault("Tokens", {})[cell.model] = _banded(facts["tokens"], TOKEN_BANDS)
    return groupings


def _table(name: str, caption: str, title: str, columns: dict[str, pd.Series]) -> Table:
    cells = pd.concat(columns.values(), axis=1, keys=columns).sort_index().fillna(NOTHING)
    rows = [[str(group), *row] for group, row in cells.iterrows()]
    return Table(name, caption, [title, *cells], rows)


def _banded(values: pd.Series, bands: dict[float, str] | dict[int, str]) -> pd.Series:
    banded = pd.cut(values, [*bands, np.inf], right=False, labels=list(bands.values()))
    return banded.cat.add_categories("Unknown").fillna("Unknown")


def _errors(setting: Setting, examples: pd.DataFrame, groups: pd.Series) -> pd.Series:
    scores = examples["real"].groupby("place").mean()
    by_group = scores.groupby(groups[scores.index], observed=True)
    return by_group.agg(lambda own: f"{number(own.mean(), setting.digits)} ({len(own):,})")
