"""Which tokens of a sentence belong to the name in it."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from placeprobe.errors import ModelError


@dataclass(frozen=True)
class Span:
    ids: list[int]  # the whole sentence
    positions: list[int]  # the name's tokens in it
    unknown: bool  # one of them is the unknown token
    straddles: bool  # one of them also covers text outside the name


def opens(context: str) -> bool:
    """Whether the name comes first."""
    return context.lstrip().startswith("{name}")


def find_spans(tokenizer: Any, context: str, names: Sequence[str]) -> list[Span]:
    """Put each name in the context, and find its tokens by their character offsets.

    A token belongs to the name if it overlaps it. It need not lie inside: GPT-2's offsets take
    in the space before a word, and a token of Chinese may cover the name and its neighbour.
    """
    prefix, suffix = (unicodedata.normalize("NFC", part) for part in context.split("{name}"))
    names = [unicodedata.normalize("NFC", name) for name in names]
    sentences = [prefix + name + suffix for name in names]
    encoded = tokenizer(
        sentences, return_offsets_mapping=True, return_special_tokens_mask=True, verbose=False
    )
    unknown_id = _unknown_id(tokenizer)

    @cache
    def is_blank(token_id: int) -> bool:
        return not tokenizer.decode([token_id]).strip()

    spans = []
    for row, (name, sentence) in enumerate(zip(names, sentences, strict=True)):
        start, end = len(prefix), len(prefix) + len(name)
        ids, offsets = encoded["input_ids"][row], encoded["offset_mapping"][row]
        added = encoded["special_tokens_mask"][row]
        positions = [
            i
            for i, (first, last) in enumerate(offsets)
            if not added[i] and max(first, start) < min(last, end) and not is_blank(ids[i])
        ]
        if not positions:
            raise ModelError(
                f"The name {name!r} leaves no token in {sentence!r}. Respell or remove that place."
            )
        outside = (
            sentence[offsets[positions[0]][0] : start] + sentence[end : offsets[positions[-1]][1]]
        )
        unknown = any(ids[i] == unknown_id for i in positions)
        spans.append(Span(ids, positions, unknown, straddles=bool(outside.strip())))
    return spans


def _unknown_id(tokenizer: Any) -> int | None:
    # Byte-level tokenizers spell everything, and give the end-of-text token as their unknown one.
    return None if tokenizer.unk_token_id == tokenizer.eos_token_id else tokenizer.unk_token_id
