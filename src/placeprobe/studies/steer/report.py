"""results/steer.md"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from placeprobe.files import PathLike
from placeprobe.places.regions import regions_of
from placeprobe.probing.chance import stream
from placeprobe.reporting import figures, maps, sections
from placeprobe.reporting.document import Block, Heading, Image, Table
from placeprobe.scoring.bootstrap import Estimate
from placeprobe.studies.steer.grid import Steer
from placeprobe.studies.steer.results import PERMUTED

MEANINGS = {
    "none": "no edit",
    "map": "a shift along the regression of the states on the position",
    "permuted": "the same, with the regression fitted to permuted positions",
    "random": "the map's shift, turned by a random rotation",
    "probe": "the least change that makes the ridge probe read the goal",
    "swap": "the difference between the two places' mean states",
    "erase": "the position is removed (LEACE)",
}
CAPTIONS = {
    "moved": "The share of answers that lie nearer to the goal than to the place.",
    "arrived": "The share of answers that are right for the goal.",
    "accuracy": "The share of answers that are still right for the place itself.",
    "unrelated_kept": "The share of unrelated predictions that stay as they were.",
}


@dataclass(frozen=True)
class SteerReport:
    study: Steer
    answers: pd.DataFrame
    scores: pd.DataFrame
    folder: PathLike

    def blocks(self) -> list[Block]:
        study, labels = self.study, self.study.speakers.labels
        Path(self.folder).mkdir(parents=True, exist_ok=True)
        blocks: list[Block] = [Heading("Do these models use their map?", 1)]
        if len(self.scores):
            blocks += self._introduction()
        for position, (model, own) in enumerate(self._by_edit.groupby("model", sort=False), 1):
            blocks += [Heading(labels[model])]
            blocks += [self._table(own, metric) for metric in CAPTIONS]
            blocks.append(self._map(model, own, position))
        return [
            *blocks,
            *study.speakers.left_out({each.model: each.piece for each in study.plain}),
            *sections.as_read([study.dataset]),
            Heading("What was run"),
            sections.models_run(study.speakers.models),
            "The built-in places are from GeoNames (CC BY 4.0).",
        ]

    @cached_property
    def _by_edit(self) -> pd.DataFrame:
        """With the permuted map as an edit of its own."""
        scores = self.scores.copy()
        scores.loc[scores["metric"] == PERMUTED, ["edit", "metric"]] = ["permuted", "moved"]
        return scores

    def _introduction(self) -> list[Block]:
        settings, places_and_goals = self.study.settings, self.study.places_and_goals
        tested, used = len(places_and_goals.goals), set(self._by_edit["edit"])
        training = len(places_and_goals.places) - tested
        states = self.study.plain[0].piece.states
        rows = [[edit, meaning] for edit, meaning in MEANINGS.items() if edit in used]
        return [
            f"Each of {tested:,} held-out places of {settings.dataset} is sent to one of "
            f"{training:,} training places, {settings.far_km:,g} km or more "
            "away, by adding to its name's tokens at one layer. The model then completes "
            f"“{states.template}” It chooses among the {len(states.forms):,} answers that are "
            "right for one of these places or goals. The unrelated prediction is "
            f"“{settings.unrelated.template}” Intervals are 95%.",
            Table("edits", "", ["Edit", "Is"], rows, labels=2),
            self._curves(),
        ]

    def _table(self, scores: pd.DataFrame, metric: str) -> Table:
        own, rows = scores[scores["metric"] == metric].sort_values(["strength", "layer"]), []
        for edit in MEANINGS:
            for strength, cells in own[own["edit"] == edit].groupby("strength"):
                texts = [Estimate.of(row).text(2) for row in cells.itertuples()]
                rows.append([edit, f"{strength:g}", *texts])
        layers = [f"Layer {layer}" for layer in sorted(own["layer"].unique())]
        return Table(metric, CAPTIONS[metric], ["Edit", "Strength", *layers], rows)

    def _curves(self) -> Image:
        moved = self._by_edit.query("metric == 'moved'")
        moved = moved[moved["strength"] == moved.groupby("edit")["strength"].transform("max")]
        figure, panels = figures.panels(moved["model"].nunique(), size=(4.2, 3.2))
        for axes, (model, own) in zip(panels, moved.groupby("model", sort=False), strict=True):
            for index, edit in enumerate(MEANINGS):
                if len(curve := own[own["edit"] == edit].sort_values("layer")):
                    look = figures.look(index - 1)
                    if edit == "none":
                        look["color"] = "#777777"
                    axes.plot(curve["layer"], curve["value"], label=edit, **look)
                    band = (curve["layer"], curve["low"], curve["high"])
                    axes.fill_between(*band, color=look["color"], alpha=0.1, linewidth=0)
            axes.set(
                title=self.study.speakers.labels[model], xlabel="layer", ylabel="moved", ylim=(0, 1)
            )
            axes.locator_params(axis="x", integer=True)
        figures.shared_legend(figure, 7)
        caption = "The share of answers that moved, by layer. Each edit is at its highest strength."
        return Image(figures.save(figure, self.folder, "layers"), caption)

    def _map(self, model: str, scores: pd.DataFrame, position: int) -> Image:
        layers, places = sorted(scores["layer"].unique()), self.study.dataset.piece.table()
        layer, frame = layers[(len(layers) - 1) // 2], maps.Frame.around(places)
        own = self.answers[(self.answers["model"] == model) & (self.answers["layer"] == layer)]
        edits = [
            edit
            for edit in ("none", "map", "random", "swap", "probe", "erase")
            if edit in set(own["edit"])
        ]
        regions = regions_of(places, filter(None, [self.study.question.column]))
        figure, panels = figures.panels(len(edits[:4]), 2, (5, min(5 * frame.shape, 5) + 0.3))
        for axes, edit in zip(panels, edits, strict=False):
            shown = own[own["edit"] == edit]
            shown = shown[shown["strength"] == shown["strength"].max()].reset_index(drop=True)
            goals = regions[shown["goal_place"]].reset_index(drop=True)
            # Places with one answer would hide each other.
            jitter = stream("jitter").normal(0, (frame.north - frame.south) / 90, (len(shown), 2))
            placed = (shown[["latitude", "longitude"]] + jitter).add_prefix("predicted_")
            maps.draw_predictions(
                axes, placed, goals, frame, f"{edit}, strength {shown['strength'][0]:g}"
            )
        figures.shared_legend(figure)
        caption = (
            f"Where the answers lie after an edit at layer {layer}. The colour is the goal's "
            f"{regions.name}, and the dots are scattered a little."
        )
        return Image(figures.save(figure, self.folder, f"answers-{position}"), caption)
