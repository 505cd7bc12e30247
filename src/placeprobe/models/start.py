"""Decide how a model's texts begin, for embedding, asking and steering alike.

The planner applies the same rules to a checkpoint's files, so this module imports no transformers.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

#: The two tokens that begin each of GLM's texts. Its tokenizer has no name for either.
GLM_START = ("[gMASK]", "<sop>")
#: ChatML's marks around a turn, and the token that separates documents in the same vocabularies.
TURN_MARKS, END_OF_TEXT = ("<|im_start|>", "<|im_end|>"), "<|endoftext|>"


@dataclass(frozen=True)
class Start:
    """What a checkpoint says about the beginning of a text. Tokens are given by their spelling."""

    added: tuple[str, ...]  # The tokens that the tokenizer itself puts before every text.
    bos: str | None
    eos: str | None
    template: str  # The source of the chat template, which is empty if there is none.
    config: Mapping[str, Any]  # The model's config or, for a multimodal model, its text part's.
    special: Mapping[int, str]  # The tokens that were added to the vocabulary, by their ids.

    @classmethod
    def of(cls, tokenizer: Any, config: Any) -> Self:
        """Read the facts from a tokenizer and a config of the transformers library."""
        sample = tokenizer("a", return_special_tokens_mask=True)
        count = [*sample["special_tokens_mask"], 0].index(0)
        added = tuple(tokenizer.convert_ids_to_tokens(sample["input_ids"][:count]))
        special = {key: str(token) for key, token in tokenizer.added_tokens_decoder.items()}
        template, text = str(tokenizer.chat_template or ""), config.get_text_config().to_dict()
        return cls(added, tokenizer.bos_token, tokenizer.eos_token, template, text, special)

    @property
    def omitted(self) -> tuple[str, ...]:
        """Return the tokens that began every text in training, but that the tokenizer leaves out.

        Such a tokenizer relies on the chat template to write them.
        """
        if self.added:
            return ()
        if "".join(GLM_START) in self.template and set(GLM_START) <= set(self.special.values()):
            return GLM_START
        # Every Gemma is trained with its start token, so a copy without a template needs it too.
        is_gemma = str(self.config.get("model_type")).startswith("gemma")
        return (self.bos,) if self.bos and (is_gemma or self._template_writes(self.bos)) else ()

    @property
    def tokens(self) -> tuple[str, ...]:
        """Return the model's start tokens or, if it was trained without any, a stand-in for them.

        The result is empty if the checkpoint names no token that could stand in.
        """
        stand_in = self.bos or self._separator()
        # SmolLM2-Instruct's `bos_token` opens a turn, so the model expects a role after it.
        if stand_in in TURN_MARKS and END_OF_TEXT in self.special.values():
            stand_in = END_OF_TEXT
        return self.added or self.omitted or ((stand_in,) if stand_in else ())

    def _template_writes(self, bos: str) -> bool:
        """Tell whether the chat template uses `bos` to begin a text, and not to mark each turn."""
        if re.search(re.escape(bos) + r"\W{0,8}assistant", self.template):
            return False
        return "bos_token" in self.template or (bos != self.eos and bos in self.template)

    def _separator(self) -> str | None:
        """Return the token that separated documents in training.

        The config takes precedence, because a chat model's tokenizer has the end of a turn as its
        `eos_token`.
        """
        first, last = (self._named(key) for key in ("bos_token_id", "eos_token_id"))
        if first:
            return first[0]
        return last[0] if last and self.eos not in last else self.eos

    def _named(self, key: str) -> list[str]:
        """List the special tokens that a key of the config names. An ordinary word is ignored."""
        ids = self.config.get(key)
        listed: list[Any] = ids if isinstance(ids, list) else [ids]
        return [self.special[each] for each in listed if each in self.special]
