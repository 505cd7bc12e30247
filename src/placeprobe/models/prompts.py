"""What a model is asked, and what it replies."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Prompt:
    template: str  # with {name} and {answer}
    name: str  # empty for the statement without one
    answers: Sequence[str]

    @property
    def before(self) -> str:
        """The text before the answer."""
        return self._named(self.template.split("{answer}")[0]).lstrip()

    @property
    def after(self) -> str:
        return self._named(self.template.split("{answer}")[1])

    def filled(self, answer: str) -> str:
        return self.before + answer + self.after

    def around_name(self) -> tuple[str, str]:
        """The text before it, and that after it with the first answer."""
        before, after = self.template.split("{name}")
        return before.lstrip(), after.replace("{answer}", self.answers[0])

    def _named(self, text: str) -> str:
        return text.replace(
            "{name}" if self.name or " {name}" not in text else " {name}", self.name
        )


@dataclass(frozen=True)
class Reply:
    answer: str
    log_probability: float
