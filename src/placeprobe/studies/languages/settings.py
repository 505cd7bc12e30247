"""The keys under `languages`."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, model_validator

from placeprobe.settings import Context, KeyProblem, Section, Some, Text

#: A language with any script or region, as in de, zh-Hant or pt_BR.
CODE = "[A-Za-z]{2,3}(?:[-_][A-Za-z0-9]{2,8})*"


def normal(code: str) -> str:
    """Return one spelling for all the ways to write a code, such as zh-Hant and zh_hant."""
    return code.replace("-", "_").lower()


def _is_code(code: str) -> str:
    if not re.fullmatch(CODE, code):
        raise ValueError(f"{code!r} is not a language code. Write it as in de, zh_Hant or pt_BR.")
    return code


Code = Annotated[str, AfterValidator(_is_code)]


class LanguagesSettings(Section):
    models: Some[Text] = ["google-bert/bert-base-multilingual-cased"]
    datasets: Some[Text] = ["countries", "provinces"]
    codes: Some[Code] = ["en", "de", "ru", "zh"]
    contexts: dict[Code, Some[Context]] = {}

    @model_validator(mode="after")
    def _each_is_there_once(self) -> Self:
        for key, codes in (("codes", self.codes), ("contexts", self.contexts)):
            if len(set(map(normal, codes))) < len(codes):
                raise KeyProblem("a language is listed twice, in two spellings. Remove one.", key)
        return self

    def contexts_in(self, code: str) -> list[str]:
        own = {normal(key): contexts for key, contexts in self.contexts.items()}
        return own.get(normal(code), ["{name}"])
