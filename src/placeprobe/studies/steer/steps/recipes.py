"""The recipes of steering."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from placeprobe.cost import RATE, Cost
from placeprobe.errors import ConfigError, Mute
from placeprobe.files import write_array, write_json
from placeprobe.models.prompts import Prompt
from placeprobe.pieces.recipe import Needs, Recipe
from placeprobe.places.sphere import to_points
from placeprobe.studies.ask.steps import recipes as asking
from placeprobe.studies.ask.steps.answers import answers_by_form
from placeprobe.studies.ask.steps.recipes import Voice
from placeprobe.studies.steer.settings import Unrelated
from placeprobe.studies.steer.steps.edits import Ground, edit_of
from placeprobe.text import slug

if TYPE_CHECKING:
    from placeprobe.models.speakers import Speaker

CODE = (*asking.CODE, "places", "studies/steer/steps")
#: The candidates are the answers of fewest tokens, and at least so many.
FEWEST_ANSWERS = 50


@dataclass(frozen=True)
class States(Recipe):
    """Each name's mean state at each layer. The first names are tested, one for each goal."""

    folder, suffixes, packages = "states", (".npy", ".json"), CODE

    voice: Voice
    dataset: str  # for the path
    template: str
    forms: dict[str, list[str]]
    names: list[str]
    latitudes: list[float]
    longitudes: list[float]
    goals: list[int]

    @property
    def name(self) -> str:
        return f"{self.voice.weights.name}/{self.dataset}"

    @property
    def needs(self) -> Needs:
        sizes = self.voice.weights.sizes()
        size = 4 * sizes.states * len(self.names) * sizes.width
        return replace(self.voice.needs(len(self.names), Cost(2 * size)), disk=size)

    def make(self) -> None:
        from placeprobe.studies.steer.steps.hooks import mean_states

        record: dict[str, Any]
        try:
            with self.voice.speaking() as speaker:
                forms = self._shortest(speaker)
                states = mean_states(
                    speaker, [Prompt(self.template, n, forms[:1]) for n in self.names]
                )
            record = {"forms": forms, "layers": len(states)}
        except Mute as error:
            states, record = np.zeros(0), {"why": str(error)}
        write_array(self.path(".npy"), states)
        write_json(self.path(), record)

    def ground(self, layer: int, seed: int) -> Ground:
        states = np.array(np.load(self.path(".npy"), mmap_mode="r")[layer])
        points = to_points(latitude=self.latitudes, longitude=self.longitudes)
        return Ground(states, points, np.array(self.goals), seed)

    def _shortest(self, speaker: "Speaker") -> list[str]:
        """Shortest first. One pass then settles most statements, and length favours no answer."""
        forms = list(answers_by_form(self.forms))
        lengths = [
            len(s.ids) for s in speaker.statements(Prompt(self.template, self.names[0], forms))
        ]
        longest = sorted(lengths)[:FEWEST_ANSWERS][-1]
        return [forms[i] for i in np.argsort(lengths, kind="stable") if lengths[i] <= longest]


def resolve_layer(layer: int | float, count: int, model: str, key: str = "steer.layers") -> int:
    """Among those that enter one of `count` blocks. A float is a share of the depth."""
    if isinstance(layer, float):
        return min(round(layer * count), count - 1)
    if not -count - 1 <= layer < count or layer == -1:
        raise ConfigError(
            f"{key}: no block of {model} reads layer {layer}. Choose from 0 (the embeddings) to "
            f"{count - 1}, or from -{count + 1} to -2 to count from the end."
        )
    return layer % (count + 1)


@dataclass(frozen=True)
class Steering(Recipe):
    """What a model says of the tested places after one edit, or with "none" after no edit."""

    folder, packages = "steered", CODE

    states: States
    unrelated: Unrelated
    edit: str
    layer: int | float
    strength: float
    seed: int

    @property
    def name(self) -> str:
        layer = (
            f"depth{100 * self.layer:.0f}"
            if isinstance(self.layer, float)
            else f"layer{self.layer}"
        )
        return f"{self.states.name}/{self.edit}-{layer}-x{slug(f'{self.strength:g}')}"

    @property
    def needs(self) -> Needs:
        width = self.states.voice.weights.sizes().width
        fitting = Cost(8 * width * (8 * width + 4 * len(self.states.names)), 20 * width**3 / RATE)
        return self.states.voice.needs(3 * len(self.states.goals), fitting)

    def make(self) -> None:
        from placeprobe.studies.steer.steps.hooks import steered

        states, found = self.states, self.states.record()
        if "why" in found:
            write_json(self.path(), found)
            return
        layer = resolve_layer(self.layer, found["layers"], states.voice.weights.origin.source)
        edit = None if self.edit == "none" else edit_of(self.edit, states.ground(layer, self.seed))
        with states.voice.speaking() as speaker:

            def said(template: str, forms: list[str]) -> list[str]:
                prompts = [Prompt(template, n, forms) for n in states.names[: len(states.goals)]]
                if edit:
                    return [r.answer for r in steered(speaker, prompts, layer, edit, self.strength)]
                return [reply.answer for reply in speaker.reply(prompts)]

            answer_of = answers_by_form(states.forms)
            answers = [answer_of[form] for form in said(states.template, found["forms"])]
            unrelated = said(self.unrelated.template, self.unrelated.answers)
        write_json(self.path(), {"layer": layer, "answer": answers, "unrelated": unrelated})
