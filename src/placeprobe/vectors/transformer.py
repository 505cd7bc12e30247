"""Encoders, decoders and encoder-decoders, through transformers."""

import operator
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import Field

from placeprobe.errors import ModelError
from placeprobe.models.spans import Span, find_spans, opens
from placeprobe.settings import Products, one_of
from placeprobe.vectors.source import Batch, Encoding, Source

if TYPE_CHECKING:
    from placeprobe.models.loading import Checkpoint
    from placeprobe.models.speakers import Speaker

Dtype = Annotated[str, one_of(["float32", "bfloat16", "float16"])]
Store = Annotated[str, one_of(["float32", "float16"])]
Kept = Annotated[str, one_of(["all", "used"])]


class Transformer(Source):
    kind = "transformer"
    contextual = True

    dtype: Dtype = "float32"
    trust_remote_code: bool = False
    untrained: bool = False
    chat_template: bool = Field(default=False, exclude_if=operator.not_)  # Off, it is in no digest.

    products: Products = Field(default="float32", exclude_if=lambda name: name == "float32")
    store: Store = Field(default="float32", exclude_if=lambda name: name == "float32")
    keep_layers: Kept = Field(default="all", exclude=True)  # An `Embedding` lists them.
    max_memory: int | None = Field(default=None, exclude=True)
    base_revision: str | None = Field(default=None, exclude=True)  # A `Fetch` digests it.

    @property
    def is_untrained(self) -> bool:
        return self.untrained

    def open(self, path: str) -> "Checkpoint":
        from placeprobe.models.loading import Checkpoint

        return Checkpoint(path, self.trust_remote_code, self.base_revision)

    def speaking(self, path: str, device: str) -> AbstractContextManager["Speaker"]:
        from placeprobe.models.speakers import speaking

        return speaking(self.open(path), self, self.chat_template, device)

    def encode(
        self, path: str, names: Sequence[str], contexts: Sequence[str], pooling: str, device: str
    ) -> Generator[Encoding, None, None]:
        from placeprobe.models.forward import after_start, run_batches
        from placeprobe.models.running import notes_on
        from placeprobe.vectors.pooling import pool

        checkpoint = self.open(path)
        tokenizer = checkpoint.tokenizer
        sentences = {c: find_spans(tokenizer, c, names, self.chat_template) for c in contexts}
        with checkpoint.running(self, device) as model:
            for context, spans in sentences.items():
                _require_readable(checkpoint, model, context, dict(zip(names, spans, strict=True)))
            for context, spans in sentences.items():
                if opens(context):
                    spans = after_start(model, spans, checkpoint.start_token)
                read = [_at_end(span) for span in spans] if pooling == "end" else spans
                batches = run_batches(model, read, partial(pool, pooling=pooling))
                finite = self._finite(batches, checkpoint.path)
                yield Encoding(finite, _token_facts(spans), notes_on(model))

    def _finite(self, batches: Iterable[Batch], path: str) -> Iterator[Batch]:
        for rows, vectors in batches:
            if np.isinf(vectors).any():
                raise ModelError(
                    f"{path} gives states that are not finite in {self.dtype}. "
                    "Use a wider `dtype`, or check the checkpoint."
                )
            yield rows, vectors


class InMemory(Transformer):
    borrowed: Any

    def open(self, path: str) -> "Checkpoint":
        return self.borrowed


def _require_readable(
    checkpoint: "Checkpoint", model: Any, context: str, spans: dict[str, Span]
) -> None:
    limit, vocabulary = checkpoint.max_tokens(model), len(model.get_input_embeddings().weight)
    for name, span in spans.items():
        if len(span.ids) + (opens(context) and span.positions[0] == 0) > limit:
            raise ModelError(
                f"With {name!r}, the context {context[:60]!r} has {len(span.ids)} tokens, "
                f"but the model takes at most {limit}. Shorten the context or the name."
            )
        if max(span.ids) >= vocabulary:
            raise ModelError(
                f"{checkpoint.path}: the tokenizer gives {name!r} a token that the model lacks. "
                "Save the model with its own tokenizer."
            )


def _at_end(span: Span) -> Span:
    return replace(span, positions=[span.positions[-1] + span.after])


def _token_facts(spans: list[Span]) -> dict[str, list[int]]:
    return {
        "tokens": [len(span.positions) for span in spans],
        "unknown": [int(span.unknown) for span in spans],
        "straddles": [int(span.straddles) for span in spans],
    }
