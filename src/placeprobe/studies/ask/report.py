"""The report of the asking study: results/ask.md."""

import numpy as np
import pandas as pd

from placeprobe.reporting import figures, maps
from placeprobe.reporting.breakdowns import group_table, groupings, groups_by
from placeprobe.reporting.closing import closing
from placeprobe.reporting.document import Block, Heading, Image, Table
from placeprobe.scoring.bootstrap import Estimate
from placeprobe.scoring.formats import NOTHING
from placeprobe.studies.ask.grid import Ask
from placeprobe.studies.ask.results import BASELINES, MEAN, NAMELESS, MarkedQuestion

#: The colour of each way in which a model's answer and its probe agree. The last are drawn on top.
AGREEMENT = {
    "both": "#BBBBBB",
    "neither": "#000000",
    "said, not encoded": figures.COLOURS[0],
    "encoded, not said": figures.COLOURS[3],
}
METRICS = {
    "accuracy": "Accuracy",
    "macro_accuracy": "Macro accuracy",
    "km": "km to the answer",
    "spread": "Best minus worst wording",
}
EXAMPLES = 5


def ask_report(study: Ask, questions: list[MarkedQuestion]) -> list[Block]:
    nameless = {NAMELESS + m: f"{label}, without the name" for m, label in study.labels.items()}
    labels = study.labels | BASELINES | nameless
    blocks: list[Block] = [Heading("What do these models say?", 1), _overview(questions, labels)]
    for position, question in enumerate(questions, 1):
        blocks += [Heading(f"Question: {question.title}"), *_in_full(question, labels)]
        if question.encoded:
            blocks += _agreement(question, labels, f"cross-{position}")
        if question.models:
            blocks += _breakdowns(study, question)
    return [*blocks, *closing(study, {})]


def _cell(question: MarkedQuestion, model: str, metric: str, template: str = MEAN) -> str:
    score = question.scores.get((model, template, metric), Estimate())
    return score.text(0 if metric == "km" else 2)


def _overview(questions: list[MarkedQuestion], labels: dict[str, str]) -> Block:
    if not questions:
        return "No question suits these datasets."
    rows = [
        [labels[model], *(_cell(question, model, "accuracy") for question in questions)]
        for model in questions[0].answers["model"].unique()
    ]
    caption = (
        "Each statement is completed with every candidate answer, and the most probable one counts "
        "as the model's answer. The table shows the accuracy, averaged over the wordings of each "
        "question, with 95% confidence intervals."
    )
    return Table("findings", caption, ["Model", *(each.title for each in questions)], rows)


def _in_full(question: MarkedQuestion, labels: dict[str, str]) -> list[Block]:
    rows = [
        [labels[model], *(_cell(question, model, metric) for metric in METRICS)]
        for model in question.answers["model"].unique()
    ]
    caption = (
        f"The question is asked about {len(question.quiz.truths):,} places, and has "
        f"{len(question.quiz.forms):,} candidate answers. In the macro accuracy, every true answer "
        "has the same weight."
    )
    blocks: list[Block] = [Table("scores", caption, ["Model", *METRICS.values()], rows)]
    for lead in question.leads():
        rival = f"its strongest baseline ({labels[lead.rival]})"
        blocks.append(lead.sentence(labels[lead.model], rival))
    if question.models:
        rows = [
            [template, *(_wording(question, model, template) for model in question.models)]
            for template in question.answers["template"].unique()
            if template != MEAN
        ]
        caption = (
            "Each cell gives the accuracy, and then the most common wrong answer and its count."
        )
        header = ["Wording", *(labels[model] for model in question.models)]
        blocks.append(Table("wordings", caption, header, rows))
    return blocks


def _wording(question: MarkedQuestion, model: str, template: str) -> str:
    wrong = question.answers.query("model == @model and template == @template and right == 0")
    counts = wrong["answer"].value_counts()
    most_common = f"{counts.index[0]} × {counts.iloc[0]:,}" if len(counts) else NOTHING
    return f"{_cell(question, model, 'accuracy', template)}; {most_common}"


def _agreement(question: MarkedQuestion, labels: dict[str, str], figure_name: str) -> list[Block]:
    places, rows = question.quiz.places, []
    height = min(7.4 * maps.Frame.around(places).shape, 5) + 0.3
    figure, panels = figures.panels(len(question.encoded), 1, (9.2, height))
    for axes, (model, is_encoded) in zip(panels, question.encoded.items(), strict=True):
        is_said = question.table.values(model) > 0.5
        cases = [is_said & is_encoded, ~is_said & ~is_encoded, is_said, is_encoded]
        classes = pd.Series(np.select(cases, list(AGREEMENT), ""), is_said.index)
        maps.draw_classes(axes, places, classes, AGREEMENT, labels[model])
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), markerscale=1.5)
        for name in AGREEMENT:
            own = places.loc[classes.index[classes == name]]
            own = own.nlargest(EXAMPLES, "population") if "population" in own else own[:EXAMPLES]
            share = question.accuracy.score((classes == name).astype(float)).text(2)
            rows.append([labels[model], name, "; ".join(own["name"]) or NOTHING, share])
    caption = (
        "A place counts as said if the model answers correctly in most wordings. It counts as "
        "encoded if the strict probe, which was not trained on it, puts it nearest to a training "
        "place with the same answer. That is harder for an answer that few places share."
    )
    return [
        Heading("Encoded and said", 3),
        Table("cross", caption, ["Model", "Places", "Such as", "Share"], rows, labels=3),
        Image(figure_name, figure, "Which places are encoded, and which are said."),
    ]


def _breakdowns(study: Ask, question: MarkedQuestion) -> list[Block]:
    places, dataset = question.quiz.places, question.key["dataset"]
    vectors = {cell.model: cell.piece for cell in study.vectors if cell.dataset == dataset}
    ways = groupings(places, {model: vectors[model] for model in question.models})
    if "country" in places and places["country"].is_unique:
        del ways["Country"]
    blocks: list[Block] = [Heading("Accuracy by group of places", 3)]
    for column in study.breakdowns:
        if column in places:
            ways[column] = dict.fromkeys(question.models, groups_by(places, column))
        else:
            blocks.append(f"{dataset} has no {column} column.")
    for title, groups in sorted(ways.items(), key=lambda way: way[0] == "Country"):
        means = question.table.means_by(groups).rename(columns=study.labels, level=1)
        blocks.append(group_table("breakdown", f"Accuracy by {title.lower()}.", title, means, 2))
    return blocks
