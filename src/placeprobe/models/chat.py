"""Write a text as a turn of a chat, with the model's own chat template."""

import re
from datetime import date
from typing import Any

from placeprobe.errors import ModelError, reason
from placeprobe.models.folders import display_name

#: Matches where a chat template asks for today's date, and the date that it gets instead.
TODAY, DAY = re.compile(r"""strftime_now\(\s*(['"])(.*?)\1\s*\)"""), date(2025, 1, 1)
CURE = (
    "Remove `chat_template` from its entry, and write the whole prompt as the context or template."
)


def as_chat(tokenizer: Any, context: str) -> str:
    """Format the context as a user's chat message, followed by the start of the model's turn."""
    text = _written(tokenizer, [{"role": "user", "content": context}])
    if text.count("{name}") != 1:
        raise _unusable(tokenizer, "drops or repeats the user's message")
    return text


def around_question(tokenizer: Any) -> tuple[str, str]:
    """Return the text before a user's message, and the text between it and a finished reply.

    The second text can differ from the generation prompt, after which the model may still have to
    choose a channel, close a `<think>` block or write a space.
    """
    turns = [{"role": "user", "content": "{name}"}, {"role": "assistant", "content": "{answer}"}]
    parts = re.split(r"(\{name\}|\{answer\})", _written(tokenizer, turns))
    if parts[1::2] != ["{name}", "{answer}"]:
        raise _unusable(tokenizer, "drops or repeats the user's message or the model's reply")
    return parts[0], parts[2]


def _written(tokenizer: Any, turns: list[dict[str, str]]) -> str:
    """Apply the template. If the user speaks last, the prompt for generating a reply follows."""
    if not tokenizer.chat_template:
        name = display_name(tokenizer.name_or_path)
        raise ModelError(f"{name} has no chat template. Remove `chat_template`.")
    options = {"tokenize": False, "add_generation_prompt": turns[-1]["role"] == "user"}
    try:
        # Some templates state today's date, which would change the vectors every day.
        template = TODAY.sub(lambda m: repr(DAY.strftime(m[2])), tokenizer.get_chat_template())
        return str(tokenizer.apply_chat_template(turns, chat_template=template, **options))
    except Exception as error:  # A template is a program, and can fail in any way.
        raise _unusable(tokenizer, f"fails: {reason(error)}") from error


def _unusable(tokenizer: Any, problem: str) -> ModelError:
    name = display_name(tokenizer.name_or_path) or "the model"
    return ModelError(f"The chat template of {name} {problem}. {CURE}")
