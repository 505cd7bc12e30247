"""The paper's tables and its Figure 1, in its layout."""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from placeprobe.files import PathLike
from placeprobe.probing.similarity import BIN_EDGES, SAMPLED_PAIRS, SMALL_COUNTRY
from placeprobe.reporting import figures, run
from placeprobe.reporting.document import Block, Heading, Image, Table
from placeprobe.reporting.formats import NOTHING, PROBE_TITLES, TASK_TITLES, beside, number, spread
from placeprobe.reporting.gather import Index, against_controls, gather, gather_similarity, labels
from placeprobe.reporting.published import CORRECTIONS, SOURCES, published

KEYS = ["model", "dataset", "task", "probe", "context"]
PAIR_TITLES = {"intra": "same country", "inter": "different countries"}


def paper_document(index: Index, folder: PathLike) -> list[Block]:
    """All of tables.md. Figures are saved in `folder`."""
    return [
        Heading("Do language models know the way to Rome?", level=1),
        *paper_results(index, folder),
        *run.coverage(index),
        *run.limits(index),
        *run.left_out(index),
        *run.provenance(index),
    ]


def paper_results(index: Index, folder: PathLike) -> list[Block]:
    tables = _Tables(index)
    return [
        *([index["settings"]["note"]] if index["settings"]["note"] else []),
        *_introduction(index),
        *run.unavailable(index),
        *tables.error_reduction(),
        *tables.borders(),
        *tables.similarity(folder),
        *tables.errors("gps", "Table A.1: GPS error"),
        *tables.errors("population", "Table A.2: population error"),
        *([CORRECTIONS] if _shows_paper(index, "countries") else []),
    ]


def _introduction(index: Index) -> list[Block]:
    settings, seeds = index["settings"], len(index["settings"]["seeds"])
    reading = (
        f"Each figure is the mean ± the standard deviation over {seeds} seeds."
        if seeds > 1
        else "There is one seed, so no spread is shown."
    )
    if _shows_paper(index, "cities", "countries"):
        reading += (
            " In parentheses is the figure of Liétard, Abdou and Søgaard (2021). They used another "
            "list of cities and other populations, so expect likeness and not equality."
        )
    return [
        "Each model turns a place's name into a vector. A probe (a linear Lasso, or a small neural "
        "network, the MLP) learns a fact from the vectors of some places, and is tested on others. "
        f"Its control is the same probe with the facts shuffled among the places, averaged over "
        f"{settings['controls']} shuffles: the score that needs no knowledge.",
        reading,
    ]


def _shows_paper(index: Index, *datasets: str) -> bool:
    """Whether one of the paper's models meets one of these datasets."""
    has_model = any(model["source"] in SOURCES for model in index["models"])
    return has_model and any(entry["name"] in datasets for entry in index["datasets"])


class _Tables:
    def __init__(self, index: Index) -> None:
        self.index, self.models = index, index["models"]
        self.scores = against_controls(gather(index, "scores"), KEYS)
        self.groups = dict(iter(self.scores.groupby(KEYS, sort=False)))
        self.datasets = {entry["name"]: entry for entry in index["datasets"]}
        self.probes = sorted(index["settings"]["probes"], key=lambda probe: probe != "mlp")

    def error_reduction(self) -> list[Block]:
        rows = [
            [TASK_TITLES[task], PROBE_TITLES.get(probe, probe), _title(dataset, context)]
            + [self._cell(model, dataset, task, probe, context, "gain") for model in self.models]
            for task, probe in product(("gps", "population"), self.probes)
            for dataset, context in self._settings(task)
        ]
        caption = (
            "PER = 1 − the probe's error / its control's error. 1 is perfect, and 0 is no better "
            "than the control. GPS is a place's latitude and longitude."
        )
        header = ["Task", "Probe", "Dataset", *(model["label"] for model in self.models)]
        table = Table("table-1", caption, header, rows, labels=3)
        return [Heading("Table 1: probe error reduction (PER)"), table] if rows else []

    def borders(self) -> list[Block]:
        columns = {"Accuracy": "real", "Control": "control", "Selectivity": "gain"}
        tables = self._by_model(
            "borders",
            {title: ("mlp", quantity) for title, quantity in columns.items()},
            lambda dataset: (
                "the share of pairs that the MLP rightly calls neighbours or not. "
                "Selectivity is accuracy minus the control's accuracy."
            ),
        )
        return [Heading("Table 2: borders"), *tables] if tables else []

    def errors(self, task: str, title: str) -> list[Block]:
        def caption(dataset: str) -> str:
            if task == "gps":
                return "the mean distance from the true position, in km."
            unit = self.datasets[dataset]["population_unit"]
            name = {1: "people", 1e6: "millions of people"}.get(unit, f"units of {unit:g} people")
            return f"the mean squared error, with population in {name}."

        columns = {
            f"{PROBE_TITLES.get(probe, probe)}{suffix}": (probe, quantity)
            for probe in self.probes
            for suffix, quantity in (("", "real"), (" control", "control"))
        }
        tables = self._by_model(task, columns, caption)
        return [Heading(title), *tables] if tables else []

    def similarity(self, folder: PathLike) -> list[Block]:
        blocks: list[Block] = []
        groups = gather_similarity(self.index).groupby("dataset", sort=False)
        for position, (dataset, found) in enumerate(groups, 1):
            found = found.set_index("model")
            rows = [_similarity_row(model, dataset, found) for model in self.models]
            caption = (
                f"{dataset}: the mean cosine between places of one country (intra) and of "
                "different countries (inter), averaged over the countries with more than "
                f"{SMALL_COUNTRY} places."
            )
            figure = _histograms(found["histograms"].rename(labels(self.index)))
            blocks += [
                Table(f"table-3-{position}", caption, ["Model", "Intra", "Inter", "Gap"], rows),
                Image(
                    figures.save(figure, folder, f"similarity-{position}"),
                    f"Figure 1: cosine similarity in {dataset}. Each curve is a sample of "
                    f"{SAMPLED_PAIRS:,} pairs, in which every country weighs the same.",
                ),
            ]
        return [Heading("Table 3: similarity"), *blocks] if blocks else []

    def _by_model(
        self, task: str, columns: dict[str, tuple[str, str]], caption: Callable[[str], str]
    ) -> list[Block]:
        """One table for each dataset and context, with a row for each model."""
        tables: list[Block] = []
        for position, (dataset, context) in enumerate(self._settings(task), 1):
            rows = [
                [model["label"]]
                + [self._cell(model, dataset, task, p, context, q) for p, q in columns.values()]
                for model in self.models
            ]
            text = f"{_title(dataset, context)}: {caption(dataset)}"
            tables.append(Table(f"paper-{task}-{position}", text, ["Model", *columns], rows))
        return tables

    def _settings(self, task: str) -> list[tuple[str, str]]:
        found = self.scores.loc[self.scores["task"] == task, ["dataset", "context"]]
        return list(found.drop_duplicates().itertuples(index=False, name=None))

    def _cell(
        self,
        model: dict[str, Any],
        dataset: str,
        task: str,
        probe: str,
        context: str,
        quantity: str,
    ) -> str:
        group = self.groups.get((model["name"], dataset, task, probe, context))
        ours = NOTHING if group is None else spread(group[quantity].tolist())
        other_unit = task == "population" and self.datasets[dataset]["population_unit"] != 1e6
        comparable = context == "mean" and not (other_unit and quantity != "gain")
        theirs = published(model, (dataset, task, probe, quantity)) if comparable else None
        return beside("unavailable" if run.is_unavailable(model) else ours, theirs)


def _similarity_row(model: dict[str, Any], dataset: str, found: pd.DataFrame) -> list[str]:
    row = [model["label"]]
    for key in ("intra", "inter", "gap"):
        ours = "unavailable" if run.is_unavailable(model) else number(found[key][model["name"]])
        row.append(beside(ours, published(model, (dataset, "similarity", "", key))))
    return row


def _title(dataset: str, context: str) -> str:
    return dataset if context == "mean" else f"{dataset}, “{context}”"


def _histograms(histograms: pd.Series) -> Any:
    figure, panels = figures.panels(len(histograms), size=(3.4, 2.3))
    for axes, (label, counts) in zip(panels, histograms.items(), strict=True):
        share = np.add(counts["intra"], counts["inter"]).cumsum() / (2 * SAMPLED_PAIRS)
        first, last = np.searchsorted(share, [0.001, 0.999])
        edges = BIN_EDGES[first : last + 2]
        for colour, (kind, title) in zip(figures.COLOURS, PAIR_TITLES.items(), strict=False):
            density = np.array(counts[kind][first : last + 1]) / SAMPLED_PAIRS / np.diff(edges)
            axes.stairs(density, edges, fill=True, alpha=0.6, color=colour, label=title)
        axes.set(title=label, xlabel="cosine similarity", ylabel="density")
    figures.shared_legend(figure)
    return figure
