"""Find the tokens of a sentence that belong to the place name in it."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from placeprobe.errors import ModelError
from placeprobe.models.chat import as_chat


@dataclass(frozen=True)
class Span:
    """A tokenized sentence, and where the name is in it."""

    ids: list[int]  # The tokens of the whole sentence.
    positions: list[int]  # The positions of the name's tokens in `ids`.
    unknown: bool  # Whether one of the name's tokens is the unknown token.
    straddles: bool  # Whether one of the name's tokens also covers text outside the name.
    after: int = 0  # The number of tokens after the name, not counting added special tokens.

    def behind(self, start: list[int]) -> "Span":
        """Return the span with these tokens before it, unless it already begins with them."""
        if self.ids[: len(start)] == start and self.positions[0] >= len(start):
            return self
        positions = [position + len(start) for position in self.positions]
        return replace(self, ids=[*start, *self.ids], positions=positions)


def starts_with_name(context: str) -> bool:
    """Return whether the context begins with the name."""
    return context.lstrip().startswith("{name}")


def find_spans(
    tokenizer: Any, context: str, names: Sequence[str], chat: bool = False
) -> list[Span]:
    """Put each name in the context, and find its tokens."""
    prefix, suffix = (as_chat(tokenizer, context) if chat else context).split("{name}")
    return spans_between(tokenizer, prefix, names, suffix, special=not chat)


def spans_between(
    tokenizer: Any, prefix: str, names: Sequence[str], suffix: str, special: bool
) -> list[Span]:
    """Tokenize `prefix + name + suffix` for each name, and find the name by character offsets.

    With `special`, the tokenizer adds its special tokens, such as [CLS].

    A token belongs to the name if the two overlap. It need not lie inside the name: GPT-2's
    offsets include the space before a word, and a Chinese token may cover the next character too.
    """
    prefix, suffix = (unicodedata.normalize("NFC", part) for part in (prefix, suffix))
    names = [unicodedata.normalize("NFC", name) for name in names]
    sentences = [prefix + name + suffix for name in names]
    unknown_token, is_fast = unknown_id(tokenizer), tokenizer.is_fast
    outputs = {"return_offsets_mapping": is_fast, "return_special_tokens_mask": True}
    encoded = tokenizer(sentences, add_special_tokens=special, verbose=False, **outputs)

    spans = []
    for row, (name, sentence) in enumerate(zip(names, sentences, strict=True)):
        start, end = len(prefix), len(prefix) + len(name)
        ids, added = encoded["input_ids"][row], encoded["special_tokens_mask"][row]
        if is_fast:
            offsets = encoded["offset_mapping"][row]
        else:
            offsets = _infer_offsets(tokenizer, sentence, start, end, added)
        overlaps = [max(first, start) < min(last, end) for first, last in offsets]
        ordinary = [i for i in range(len(ids)) if not added[i]]
        positions = [i for i in ordinary if overlaps[i] and not is_blank(tokenizer, ids[i])]
        if not positions:
            raise ModelError(
                f"The name {name!r} leaves no token in {sentence!r}: the tokenizer drops all its "
                "characters. Correct the name, or remove that place."
            )
        first, last = offsets[positions[0]][0], offsets[positions[-1]][1]
        outside = sentence[first:start] + sentence[end:last]
        unknown = any(ids[i] == unknown_token for i in positions)
        after = ordinary[-1] - positions[-1]
        spans.append(Span(ids, positions, unknown, bool(outside.strip()), after))
    return spans


@lru_cache(maxsize=2**16)
def is_blank(tokenizer: Any, token_id: int) -> bool:
    """Return whether the token stands for nothing but white space."""
    if not tokenizer.is_fast:  # It would decode one byte of a longer character to an empty string.
        return not tokenizer.convert_ids_to_tokens(token_id).strip(" \n▁")
    return not tokenizer.decode([token_id]).strip()


def _infer_offsets(
    tokenizer: Any, sentence: str, start: int, end: int, added: list[int]
) -> list[tuple[int, int]]:
    """Make up offsets for a slow tokenizer, by counting the tokens before and through the name.

    Each token of the name gets the name's offsets, and every other token gets (0, 0).
    """
    texts = (sentence[:start].rstrip(), sentence[:end], sentence)
    before, through, whole = map(tokenizer.tokenize, texts)
    ordinary = [position for position, is_added in enumerate(added) if not is_added]
    if len(ordinary) != len(whole) or any(whole[: len(p)] != p for p in (before, through)):
        raise ModelError(
            f"{tokenizer.name_or_path}: the name cannot be found among the tokens of "
            f"{sentence!r}, because the tokenizer gives no character offsets and merges the name "
            "with the text beside it. Put spaces around {name} in the context."
        )
    inside = ordinary[len(before) : len(through)]
    return [(start, end) if position in inside else (0, 0) for position in range(len(added))]


def unknown_id(tokenizer: Any) -> int | None:
    """Return the id of the unknown token, or None if the tokenizer never produces one."""
    # A byte-level tokenizer can encode any text, and lists its end-of-text token as `unk_token`.
    return None if tokenizer.unk_token_id == tokenizer.eos_token_id else tokenizer.unk_token_id
