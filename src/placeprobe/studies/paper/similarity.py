"""The paper's Table 3 and Figure 1."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from placeprobe.probing.similarity import BIN_EDGES, SAMPLED_PAIRS, SMALL_COUNTRY
from placeprobe.reporting import figures
from placeprobe.reporting.document import Block, Heading, Image, Table
from placeprobe.scoring.formats import NOTHING, TOO_FEW, beside, number
from placeprobe.scoring.study import ComparedModel
from placeprobe.studies.paper.grid import Paper
from placeprobe.studies.paper.published import published

MEANS = ["intra", "inter", "gap"]
PAIR_TITLES = {"intra": "same country", "inter": "different countries"}


def gather_similarity(paper: Paper) -> pd.DataFrame:
    rows = [{"model": c.model, "dataset": c.dataset} | c.piece.record() for c in paper.similarities]
    return pd.DataFrame(rows, columns=["model", "dataset", *MEANS, "histograms"])


def similarity(paper: Paper) -> list[Block]:
    blocks: list[Block] = []
    groups = gather_similarity(paper).groupby("dataset", sort=False)
    for position, (dataset, found) in enumerate(groups, 1):
        found = found.set_index("model")
        rows = [_row(paper, compared, dataset, found) for compared in paper.models]
        caption = (
            f"{dataset}: the mean cosine between places of one country (intra) and of "
            "different countries (inter), averaged over the countries with more than "
            f"{SMALL_COUNTRY} places."
        )
        header = ["Model", "Intra", "Inter", "Gap"]
        blocks.append(Table(f"table-3-{position}", caption, header, rows))
        if len(histograms := found["histograms"].dropna()):
            figure = _histograms(histograms.rename(paper.labels))
            caption = (
                f"Figure 1: cosine similarity in {dataset}. Each curve is a sample of "
                f"{SAMPLED_PAIRS:,} pairs, in which every country weighs the same."
            )
            blocks.append(Image(f"similarity-{position}", figure, caption))
    return [Heading("Table 3: similarity"), *blocks] if blocks else []


def _row(paper: Paper, compared: ComparedModel, dataset: str, found: pd.DataFrame) -> list[str]:
    model, cells = compared.model, []
    for key in MEANS:
        ours = "unavailable" if compared.unavailable else number(found[key][model.name])
        ours = TOO_FEW if ours == NOTHING else ours
        cells.append(beside(ours, published(paper, model, dataset, key)))
    return [model.label, *cells]


def _histograms(histograms: pd.Series) -> Figure:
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
