"""Finding a model's best answer for each name, when an answer can be written in several ways."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import pandas as pd

from placeprobe.errors import ConfigError
from placeprobe.models.prompts import Prompt, without_spare_spaces

if TYPE_CHECKING:
    from placeprobe.models.scorers import AnswerScorer

#: Maps each answer to its forms: the ways of writing it, such as "the United States" and "America".
Forms = Mapping[str, Sequence[str]]


def answers_by_form(forms: Forms, key: str = "answers") -> dict[str, str]:
    """Map each form to its answer. A blank or shared form is an error, which names `key`."""
    found: dict[str, str] = {}
    for answer, own in forms.items():
        for form in own:
            if not form.strip():
                raise ConfigError(f"{key}: a form of {answer!r} is blank. Remove it.")
            if found.setdefault(form, answer) != answer:
                raise ConfigError(
                    f"{key}: {form!r} stands for both {found[form]!r} and {answer!r}. Keep one."
                )
    return found


def has_spare_spaces(template: str, forms: Iterable[str]) -> bool:
    """Tell whether the template or a form has spaces around the answer that scoring ignores."""
    return template != without_spare_spaces(template) or any(f != f.strip() for f in forms)


def scoring_version(template: str, forms: Iterable[str]) -> int:
    """Return the version of the scoring that goes into the paths of this question's stored answers.

    Versions 1 and 2 only differ if one complete statement begins with another, in which case
    version 1 could never prefer the longer. Both scored any spare spaces around an answer, so a
    question that has some gets version 3. All other questions keep version 1, and their paths.
    """
    forms = list(forms)
    if has_spare_spaces(template, forms):
        return 3
    after = template.partition("{answer}")[2]
    endings = sorted(form + after for form in forms)
    return 2 if any(b.startswith(a) for a, b in pairwise(endings)) else 1


def prompts_for(
    template: str, names: Sequence[str], forms: Forms, barred: Mapping[str, str]
) -> list[Prompt]:
    """Return a prompt for each name. `barred` maps a name to an answer that it is not offered."""
    answer_of, prompts = answers_by_form(forms), []
    every = list(answer_of)
    for name in names:
        own = forms.get(barred[name], ()) if name in barred else ()
        offered = [form for form in every if form not in own] if own else every
        prompts.append(Prompt(template, name, offered, answer_of))
    return prompts


def best_answers(scorer: "AnswerScorer", prompts: list[Prompt], forms: Forms) -> pd.DataFrame:
    """Return a row for each prompt, with the answer whose form the model finds likeliest."""
    answer_of = answers_by_form(forms)
    rows = [
        (prompt.name, answer_of[reply.answer], reply.log_probability)
        for prompt, reply in zip(prompts, scorer.reply(prompts), strict=True)
    ]
    return pd.DataFrame(rows, columns=["name", "answer", "log_probability"])
