"""The keys under `ask`."""

from typing import Self

from pydantic import model_validator

from placeprobe.asking.questions import QuestionSettings
from placeprobe.settings import Some, Text, require_known


class AskSettings(QuestionSettings):
    models: Some[Text] = ["bert", "gpt2"]
    datasets: Some[Text] = ["large-cities", "countries"]
    questions: Some[Text] | None = None

    @model_validator(mode="after")
    def _questions_are_known(self) -> Self:
        require_known(self.questions or (), self.known, "questions")
        return self
