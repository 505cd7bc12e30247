"""The keys under `steer`."""

from typing import Annotated

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat

from placeprobe.settings import Section, Seed, Some, Template, Text, one_of

EDITS = ["map", "probe", "random", "swap", "erase"]
COUNTRY = "The city of {name} is located in the country of {answer}."
#: The layers to edit if `layers` is not set, as fractions of a model's depth.
DEPTHS = [1 / 6, 5 / 12, 2 / 3, 11 / 12]


def _name_comes_first(template: str) -> str:
    if template.index("{name}") > template.index("{answer}"):
        raise ValueError(f"{template!r} must have {{name}} before {{answer}}. Reword it.")
    return template


Forward = Annotated[Template, AfterValidator(_name_comes_first)]


class Unrelated(Section):
    """A prediction that should not depend on where the place is."""

    template: Forward = "The city of {name} has markets on Monday, Tuesday, Wednesday and {answer}."
    answers: Annotated[Some[Text], Field(min_length=2)] = [
        *("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
    ]


class SteerSettings(Section):
    models: Some[Text] = ["gpt2"]
    dataset: Text = "cities"
    question: Text = "country"
    template: Forward | None = None
    layers: Some[int] | None = None
    edits: Some[Annotated[str, one_of(["none", *EDITS])]] = EDITS
    strengths: Some[NonNegativeFloat] = [1, 2]
    tested: Annotated[int, Field(ge=5)] = 120
    training: Annotated[int, Field(ge=10)] = 1500
    far_km: PositiveFloat = 5000
    seed: Seed = 0
    unrelated: Unrelated = Unrelated()
