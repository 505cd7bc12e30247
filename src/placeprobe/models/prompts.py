"""A fill-in-the-blank prompt with its candidate answers, and a model's reply to it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


def without_spare_spaces(template: str) -> str:
    """Leave at most one space on each side of {answer}, and none at the end of the statement."""
    return re.sub(r" +(?= \{answer\})|(?<=\{answer\})(?: +\Z| +(?= ))", "", template)


@dataclass(frozen=True)
class Prompt:
    template: str  # It holds {name} and {answer}, once each.
    name: str  # If this is empty, the name is left out of the statement.
    answers: Sequence[str]  # Spaces around an answer are ignored.
    #: What each answer stands for, if some of them are only other ways of writing the same thing.
    meanings: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "template", without_spare_spaces(self.template))

    @property
    def before(self) -> str:
        """Return the text before the answer."""
        return self._with_name(self.template.split("{answer}")[0]).lstrip()

    @property
    def after(self) -> str:
        """Return the text after the answer."""
        return self._with_name(self.template.split("{answer}")[1])

    def filled(self, answer: str) -> str:
        """Return the whole statement with this answer."""
        return self.before + answer.strip() + self.after

    def _with_name(self, text: str) -> str:
        """Fill in the name. An empty name also removes the space before it."""
        placeholder = "{name}" if self.name or " {name}" not in text else " {name}"
        return text.replace(placeholder, self.name)


@dataclass(frozen=True)
class Reply:
    """The candidate answer that the model finds most likely."""

    answer: str
    log_probability: float
