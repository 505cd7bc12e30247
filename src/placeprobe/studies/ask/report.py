"""results/ask.md"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from placeprobe.files import PathLike
from placeprobe.reporting import figures, maps, sections
from placeprobe.reporting.breakdowns import by_group, group_table, groupings, groups_by
from placeprobe.reporting.document import Block, Heading, Image, Table
from placeprobe.scoring.bootstrap import Estimate
from placeprobe.scoring.formats import NOTHING
from placeprobe.studies.ask.grid import Ask
from placeprobe.studies.ask.results import BASELINES, KEYS, MEAN, NAMELESS, Marks, crossed

#: The last are drawn on top.
CROSS = {
    "both": "#BBBBBB",
    "neither": "#000000",
    "said, not encoded": figures.COLOURS[0],
    "encoded, not said": figures.COLOURS[3],
}
EXAMPLES = 5


@dataclass(frozen=True)
class AskReport:
    study: Ask
    marks: list[Marks]
    scores: pd.DataFrame
    folder: PathLike

    def blocks(self) -> list[Block]:
        study = self.study
        Path(self.folder).mkdir(parents=True, exist_ok=True)
        blocks: list[Block] = [Heading("What do these models say?", 1), *self._overview()]
        for position, marks in enumerate(self.marks, 1):
            blocks += [Heading(f"The question: {marks.title}"), *self._in_full(marks)]
            blocks += [*self._cross(marks, position), *self._breakdowns(marks)]
        return [
            *blocks,
            *sections.left_out(study.left_out, "Question"),
            *study.speakers.left_out({each.model: each.shards[0] for each in study.askings}),
            *sections.as_read(study.datasets),
            Heading("What was run"),
            sections.models_run(study.speakers.models),
            "The built-in places, capitals and borders are from GeoNames (CC BY 4.0).",
        ]

    @cached_property
    def labels(self) -> dict[str, str]:
        own = self.study.speakers.labels
        return (
            own
            | BASELINES
            | {NAMELESS + m: f"{label}, without the name" for m, label in own.items()}
        )

    @cached_property
    def _estimates(self) -> dict[tuple[str, ...], Estimate]:
        keyed = self.scores.set_index([*KEYS, "metric"])
        return {row.Index: Estimate.of(row) for row in keyed.itertuples()}

    def _cell(self, marks: Marks, model: str, metric: str, template: str = MEAN) -> str:
        key = (model, marks.topic.dataset, marks.topic.name, template, metric)
        return self._estimates.get(key, Estimate()).text(0 if metric == "km" else 2)

    def _overview(self) -> list[Block]:
        if not self.marks:
            return ["No question suits these datasets."]
        rows = [
            [label, *(self._cell(marks, model, "accuracy") for marks in self.marks)]
            for model, label in self.labels.items()
            if model in self.marks[0].tables
        ]
        caption = (
            "Each statement is completed with every candidate, and the likeliest is what the model "
            "says. This is the share that it gets right, over all wordings, with 95% intervals."
        )
        return [Table("findings", caption, ["Model", *(m.title for m in self.marks)], rows)]

    def _in_full(self, marks: Marks) -> list[Block]:
        metrics = {"accuracy": "Accuracy", "macro_accuracy": "Mean over the true answers"}
        metrics |= {"km": "km to the answer", "spread": "Spread over wordings"}
        rows = [
            [self.labels[model], *(self._cell(marks, model, metric) for metric in metrics)]
            for model in marks.tables
        ]
        caption = f"{len(marks.quiz.truths):,} places, and {len(marks.quiz.forms):,} candidates."
        blocks: list[Block] = [Table("scores", caption, ["Model", *metrics.values()], rows)]
        for model in marks.models:
            rival, lead = marks.lead(model)
            verb = "beats" if lead.low > 0 else "trails" if lead.high < 0 else "cannot be told from"
            blocks.append(
                f"{self.labels[model]} {verb} its best baseline ({self.labels[rival]}). "
                f"The difference in accuracy is {lead.text(2)}."
            )
        if marks.models:
            rows = [
                [template, *(self._wording(marks, model, template) for model in marks.models)]
                for template in marks.tables[marks.models[0]]
            ]
            caption = "Each wording's accuracy, and its most common wrong answer."
            header = ["Wording", *(self.labels[model] for model in marks.models)]
            blocks.append(Table("wordings", caption, header, rows))
        return blocks

    def _wording(self, marks: Marks, model: str, template: str) -> str:
        wrong = marks.tables[model][template].query("right == 0")["answer"].value_counts()
        slip = f"{wrong.index[0]} × {wrong.iloc[0]:,}" if len(wrong) else NOTHING
        return f"{self._cell(marks, model, 'accuracy', template)}; {slip}"

    def _cross(self, marks: Marks, position: int) -> list[Block]:
        if not (encoded := crossed(self.study, marks)):
            return []
        places, rows = marks.quiz.places, []
        height = min(7.4 * maps.Frame.around(places).shape, 5) + 0.3
        figure, panels = figures.panels(len(encoded), 1, (9.2, height))
        for axes, (model, is_encoded) in zip(panels, encoded.items(), strict=True):
            is_said = marks.mean(model)["right"] > 0.5
            cases = [is_said & is_encoded, ~is_said & ~is_encoded, is_said, is_encoded]
            classes = pd.Series(np.select(cases, list(CROSS), ""), is_said.index)
            maps.draw_classes(axes, places, classes, CROSS, self.labels[model])
            axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), markerscale=1.5)
            for name in CROSS:
                own = places.loc[classes.index[classes == name]]
                largest = (
                    own.nlargest(EXAMPLES, "population") if "population" in own else own[:EXAMPLES]
                )
                share = marks.estimate((classes == name).astype(float)).text(2)
                rows.append(
                    [self.labels[model], name, "; ".join(largest["name"]) or NOTHING, share]
                )
        caption = (
            "A place is said if most wordings get it right. It is encoded if the strict probe, "
            "which did not see it, puts it nearest to a training place that has the same answer. "
            "That is harder for an answer that few places share."
        )
        return [
            Heading("Encoded and said", 3),
            Table("cross", caption, ["Model", "Places", "Such as", "Share"], rows, labels=3),
            Image(
                figures.save(figure, self.folder, f"cross-{position}"),
                "What is encoded and what is said.",
            ),
        ]

    def _breakdowns(self, marks: Marks) -> list[Block]:
        if not marks.models:
            return []
        places, cells = marks.quiz.places, self.study.vectors
        own = (c for c in cells if c.dataset == marks.topic.dataset and c.model in marks.models)
        ways = groupings(places, {cell.model: cell.piece for cell in own})
        if "country" in places and places["country"].is_unique:
            del ways["Country"]
        for column in (column for column in self.study.breakdowns if column in places):
            ways[column] = dict.fromkeys(marks.models, groups_by(places, column))
        blocks: list[Block] = [Heading("Where it is right", 3)]
        absent = (column for column in self.study.breakdowns if column not in places)
        blocks += [f"{marks.topic.dataset} has no {column} column." for column in absent]
        for title, groups in sorted(ways.items(), key=lambda way: way[0] == "Country"):
            columns = {
                self.labels[m]: by_group(marks.mean(m)["right"], g) for m, g in groups.items()
            }
            caption = f"Accuracy by {title.lower()}."
            blocks.append(group_table("breakdown", caption, title, columns, 2))
        return blocks
