"""Counting a model's parameters."""

from dataclasses import dataclass

from placeprobe.cost import TRANSFORMERS
from placeprobe.files import write_json
from placeprobe.pieces.inputs import Fetch
from placeprobe.pieces.recipe import Needs, Recipe
from placeprobe.pieces.vectors import VECTOR_CODE
from placeprobe.vectors.transformer import Transformer


@dataclass(frozen=True)
class Parameters(Recipe):
    """The files' size would not do: they may hold tied weights twice, masks and unused heads."""

    folder, packages = "parameters", (*VECTOR_CODE, "studies/bench/steps")

    weights: Fetch

    @property
    def name(self) -> str:
        return self.weights.name

    @property
    def needs(self) -> Needs:
        return Needs(TRANSFORMERS)

    def make(self) -> None:
        reader = Transformer(trust_remote_code=self.weights.origin.trust_remote_code)
        with self.weights.reading(reader) as (source, path):
            count = source.open(path).count_parameters()
        write_json(self.path(), {"parameters": count})
