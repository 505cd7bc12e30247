"""Counting a model's parameters."""

from dataclasses import dataclass

from placeprobe.cost import TRANSFORMERS
from placeprobe.pieces.inputs import Fetch
from placeprobe.pieces.recipe import Needs, Recipe
from placeprobe.pieces.vectors import VECTOR_CODE


@dataclass(frozen=True)
class Parameters(Recipe):
    """The number of a model's parameters.

    The size of its files would overstate it, as they may hold masks, unused heads and two copies
    of tied weights.
    """

    rule, folder, packages = "count_parameters", "parameters", (*VECTOR_CODE, "studies/bench/steps")

    weights: Fetch

    @property
    def name(self) -> str:
        return self.weights.name

    @property
    def needs(self) -> Needs:
        return Needs(TRANSFORMERS)
