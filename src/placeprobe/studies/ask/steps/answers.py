"""Each name's best answer, among answers that have several forms."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import pandas as pd

from placeprobe.errors import ConfigError
from placeprobe.models.prompts import Prompt

if TYPE_CHECKING:
    from placeprobe.models.speakers import Speaker

#: For each answer, the ways in which it stands in a sentence.
Forms = Mapping[str, Sequence[str]]


def answers_by_form(forms: Forms) -> dict[str, str]:
    found: dict[str, str] = {}
    for answer, own in forms.items():
        for form in own:
            if found.setdefault(form, answer) != answer:
                raise ConfigError(
                    f"forms: {form!r} stands for both {found[form]!r} and {answer!r}. Keep one."
                )
    return found


def best_answers(
    speaker: "Speaker",
    template: str,
    names: Sequence[str],
    forms: Forms,
    barred: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """`name, answer, log_probability`. `barred` has the answer that a name cannot have."""
    answer_of, prompts = answers_by_form(forms), []
    every = list(answer_of)
    for name in names:
        own = (barred or {}).get(name)
        prompts.append(
            Prompt(template, name, [f for f in every if answer_of[f] != own] if own else every)
        )
    rows = [
        (name, answer_of[reply.answer], reply.log_probability)
        for name, reply in zip(names, speaker.reply(prompts), strict=True)
    ]
    return pd.DataFrame(rows, columns=["name", "answer", "log_probability"])
