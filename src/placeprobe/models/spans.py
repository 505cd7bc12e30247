"""Which tokens of a sentence belong to the name in it."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from typing import Any

from placeprobe.errors import ModelError

TODAY, DAY = re.compile(r"""strftime_now\(\s*(['"])(.*?)\1\s*\)"""), date(2025, 1, 1)


@dataclass(frozen=True)
class Span:
    ids: list[int]  # the whole sentence
    positions: list[int]  # the name's tokens in it
    unknown: bool  # one of them is the unknown token
    straddles: bool  # one of them also covers text outside the name
    after: int = 0  # the prompt's tokens after the name, without any that the tokenizer adds


def opens(context: str) -> bool:
    """Whether the name comes first."""
    return context.lstrip().startswith("{name}")


def as_chat(tokenizer: Any, context: str) -> str:
    """The context as the user's turn, and the opening of the reply."""
    if not tokenizer.chat_template:
        raise ModelError(f"{tokenizer.name_or_path} has no chat template. Drop `chat_template`.")
    turns = [{"role": "user", "content": context}]
    # Some templates state today's date, which would change the vectors every day.
    template = TODAY.sub(lambda m: repr(DAY.strftime(m[2])), tokenizer.get_chat_template())
    text = tokenizer.apply_chat_template(
        turns, chat_template=template, tokenize=False, add_generation_prompt=True
    )
    if text.count("{name}") != 1:
        raise ModelError(
            f"The chat template of {tokenizer.name_or_path} does not show the user's turn once. "
            "Drop `chat_template`, and write the whole prompt as the context."
        )
    return str(text)


def find_spans(
    tokenizer: Any, context: str, names: Sequence[str], chat: bool = False
) -> list[Span]:
    """Put each name in the context, and find its tokens."""
    prefix, suffix = (as_chat(tokenizer, context) if chat else context).split("{name}")
    return spans_between(tokenizer, prefix, names, suffix, special=not chat)


def spans_between(
    tokenizer: Any, prefix: str, names: Sequence[str], suffix: str, special: bool
) -> list[Span]:
    """By character offsets. With `special`, the tokenizer adds its own tokens.

    A token belongs to the name if it overlaps it. It need not lie inside: GPT-2's offsets take
    in the space before a word, and a token of Chinese may cover the name and its neighbour.
    """
    prefix, suffix = (unicodedata.normalize("NFC", part) for part in (prefix, suffix))
    names = [unicodedata.normalize("NFC", name) for name in names]
    sentences = [prefix + name + suffix for name in names]
    encoded = tokenizer(
        sentences,
        add_special_tokens=special,
        return_offsets_mapping=tokenizer.is_fast,
        return_special_tokens_mask=True,
        verbose=False,
    )
    unknown_token, is_fast = unknown_id(tokenizer), tokenizer.is_fast

    spans = []
    for row, (name, sentence) in enumerate(zip(names, sentences, strict=True)):
        start, end = len(prefix), len(prefix) + len(name)
        ids, added = encoded["input_ids"][row], encoded["special_tokens_mask"][row]
        if is_fast:
            offsets = encoded["offset_mapping"][row]
        else:
            offsets = _counted_offsets(tokenizer, sentence, start, end, added)
        positions = [
            i
            for i, (first, last) in enumerate(offsets)
            if not added[i]
            and max(first, start) < min(last, end)
            and not is_blank(tokenizer, ids[i])
        ]
        if not positions:
            raise ModelError(
                f"The name {name!r} leaves no token in {sentence!r}. Respell or remove that place."
            )
        outside = (
            sentence[offsets[positions[0]][0] : start] + sentence[end : offsets[positions[-1]][1]]
        )
        unknown = any(ids[i] == unknown_token for i in positions)
        after = max(i for i in range(len(ids)) if not added[i]) - positions[-1]
        spans.append(Span(ids, positions, unknown, bool(outside.strip()), after))
    return spans


@lru_cache(maxsize=2**16)
def is_blank(tokenizer: Any, token_id: int) -> bool:
    if not tokenizer.is_fast:  # Part of a character would decode to nothing.
        return not tokenizer.convert_ids_to_tokens(token_id).strip(" \n▁")
    return not tokenizer.decode([token_id]).strip()


def _counted_offsets(
    tokenizer: Any, sentence: str, start: int, end: int, added: list[int]
) -> list[tuple[int, int]]:
    """For a tokenizer that gives none: the name's for each of its tokens, and none for the rest."""
    texts = (sentence[:start].rstrip(), sentence[:end], sentence)
    before, through, whole = map(tokenizer.tokenize, texts)
    own = [position for position, is_added in enumerate(added) if not is_added]
    if len(own) != len(whole) or any(whole[: len(part)] != part for part in (before, through)):
        raise ModelError(
            f"{tokenizer.name_or_path}: its tokenizer gives no offsets, and joins the name with "
            f"its neighbours in {sentence!r}. Put spaces around {{name}}."
        )
    inside = own[len(before) : len(through)]
    return [(start, end) if position in inside else (0, 0) for position in range(len(added))]


def unknown_id(tokenizer: Any) -> int | None:
    # Byte-level tokenizers spell everything, and give the end-of-text token as their unknown one.
    return None if tokenizer.unk_token_id == tokenizer.eos_token_id else tokenizer.unk_token_id
