"""The recipes of steering."""

from dataclasses import dataclass, field, replace

import numpy as np

from placeprobe.asking.answers import answers_by_form, has_spare_spaces, scoring_version
from placeprobe.cost import FLOPS, Cost
from placeprobe.errors import ConfigError
from placeprobe.pieces.answers import ASKING_CODE, REFED, LanguageModel
from placeprobe.pieces.recipe import DIGESTED_AS, Needs, Recipe
from placeprobe.places.sphere import to_points
from placeprobe.studies.steer.settings import Unrelated
from placeprobe.studies.steer.steps.edits import LayerStates
from placeprobe.text import slug

CODE = (*ASKING_CODE, "places", "studies/steer/steps")


@dataclass(frozen=True)
class States(Recipe):
    """Each name's mean state at each layer. The tested names come first, one for each goal."""

    rule, folder, suffixes, packages = "steer_states", "states", (".npy", ".json"), CODE

    language_model: LanguageModel = field(metadata={DIGESTED_AS: "voice"})
    dataset: str  # for the path
    template: str
    forms: dict[str, list[str]]
    barred: dict[str, str]
    names: list[str]
    latitudes: list[float]
    longitudes: list[float]
    goals: list[int]

    @property
    def name(self) -> str:
        return f"{self.language_model.weights.name}/{self.dataset}"

    @property
    def version(self) -> int:  # type: ignore[override]
        """Return a later version only where version 1 gave the model other tokens."""
        if self.language_model.was_misfed:
            return REFED
        first_form = list(answers_by_form(self.forms))[:1]  # No other form is filled in.
        return 2 if has_spare_spaces(self.template, first_form) else 1

    @property
    def needs(self) -> Needs:
        sizes = self.language_model.weights.sizes()
        size = 4 * sizes.states * len(self.names) * sizes.width
        return replace(self.language_model.needs(len(self.names), Cost(2 * size)), disk=size)

    def at_layer(self, layer: int, seed: int) -> LayerStates:
        states = np.array(np.load(self.path(".npy"), mmap_mode="r")[layer])
        points = to_points(latitude=self.latitudes, longitude=self.longitudes)
        return LayerStates(states, points, np.array(self.goals), seed)


def resolve_layer(layer: int | float, count: int, model: str, key: str = "steer.layers") -> int:
    """Return the number of a layer that is the input of one of `count` blocks.

    A float is a fraction of the depth.
    """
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
    """A model's answers for the tested places after one edit. The edit "none" changes nothing."""

    rule, folder, packages = "steer_model", "steered", CODE

    states: States
    unrelated: Unrelated
    edit: str
    layer: int | float
    strength: float
    seed: int

    @property
    def language_model(self) -> LanguageModel:
        return self.states.language_model

    @property
    def name(self) -> str:
        is_depth = isinstance(self.layer, float)
        layer = f"depth{100 * self.layer:.0f}" if is_depth else f"layer{self.layer}"
        return f"{self.states.name}/{self.edit}-{layer}-x{slug(f'{self.strength:g}')}"

    @property
    def version(self) -> int:  # type: ignore[override]
        asked = scoring_version(self.states.template, answers_by_form(self.states.forms))
        return max(asked, scoring_version(self.unrelated.template, self.unrelated.answers))

    @property
    def needs(self) -> Needs:
        width = self.language_model.weights.sizes().width
        fitting = Cost(8 * width * (8 * width + 4 * len(self.states.names)), 20 * width**3 / FLOPS)
        return self.language_model.needs(7 * len(self.states.goals), fitting)
