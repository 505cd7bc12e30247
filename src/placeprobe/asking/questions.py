"""The built-in questions, and the user's own."""

from typing import Self

from pydantic import model_validator

from placeprobe.settings import KeyProblem, Section, Some, Template, Text

#: The default templates of each built-in question.
WORDINGS = {
    "country": [
        "{name} is a city in {answer}.",
        "The city of {name} is located in {answer}.",
        "She was born in {name}, {answer}.",
    ],
    "continent": [
        "{name} is a country in {answer}.",
        "{name} is located in {answer}.",
        "{name} belongs to the continent of {answer}.",
    ],
    "capital": [
        "The capital of {name} is {answer}.",
        "{name} has its capital in {answer}.",
        "The government of {name} is based in {answer}.",
    ],
    "neighbours": [
        "{name} shares a border with {answer}.",
        "One of the neighbors of {name} is {answer}.",
        "They crossed the border from {name} into {answer}.",
    ],
}


class Question(Section):
    """An entry of `ask.question_catalog`: a new question, or changes to a built-in one."""

    column: Text | None = None  # the column that holds a new question's right answers
    templates: Some[Template] | None = None
    forms: dict[Text, Some[Text]] = {}  # the ways of writing an answer, in place of the defaults


class QuestionSettings(Section):
    """The part of the config's `ask` section that every study with a question reads."""

    question_catalog: dict[Text, Question] = {}

    @model_validator(mode="after")
    def _questions_are_complete(self) -> Self:
        for name, question in self.question_catalog.items():
            if name in WORDINGS and question.column:
                problem = "a built-in question has this name. Choose another, or drop `column`."
                raise KeyProblem(problem, "question_catalog", name)
            if name not in WORDINGS and not (question.column and question.templates):
                problem = "a new question needs `column` and `templates`. Add them."
                raise KeyProblem(problem, "question_catalog", name)
        return self

    @property
    def known(self) -> list[str]:
        """List the names of the built-in questions and the user's own."""
        return list(WORDINGS | self.question_catalog)

    def question(self, name: str) -> Question:
        return self.question_catalog.get(name, Question())

    def templates(self, name: str) -> list[str]:
        return self.question(name).templates or WORDINGS[name]
