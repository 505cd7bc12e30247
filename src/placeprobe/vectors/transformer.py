"""Encoders, decoders and encoder-decoders, through transformers."""

import operator
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import Field

from placeprobe.errors import ModelError
from placeprobe.models.spans import Span, find_spans, opens
from placeprobe.settings import one_of
from placeprobe.vectors.source import Batch, Encoding, Source

if TYPE_CHECKING:
    from placeprobe.models.loading import Checkpoint

Dtype = Annotated[str, one_of(["float32", "bfloat16", "float16"])]


class Transformer(Source):
    kind = "transformer"
    contextual = True

    dtype: Dtype = "float32"
    trust_remote_code: bool = False
    untrained: bool = False
    chat_template: bool = Field(default=False, exclude_if=operator.not_)  # Off, it is in no digest.

    @property
    def is_untrained(self) -> bool:
        return self.untrained

    def open(self, path: str) -> "Checkpoint":
        from placeprobe.models.loading import Checkpoint

        return Checkpoint(path, self.trust_remote_code)

    def encode(
        self, path: str, names: Sequence[str], contexts: Sequence[str], pooling: str, device: str
    ) -> Generator[Encoding, None, None]:
        from placeprobe.models.forward import after_start, run_batches
        from placeprobe.vectors.pooling import pool

        checkpoint = self.open(path)
        path = checkpoint.path
        model = checkpoint.body(self.dtype, self.untrained)
        limit, vocabulary = checkpoint.max_tokens(model), len(model.get_input_embeddings().weight)
        tokenizer = checkpoint.tokenizer
        sentences = {c: find_spans(tokenizer, c, names, self.chat_template) for c in contexts}
        for context, spans in sentences.items():
            for name, span in zip(names, spans, strict=True):
                if len(span.ids) + (opens(context) and span.positions[0] == 0) > limit:
                    raise ModelError(
                        f"With {name!r}, the context {context[:60]!r} has {len(span.ids)} tokens, "
                        f"but the model takes at most {limit}. Shorten the context or the name."
                    )
                if max(span.ids) >= vocabulary:
                    raise ModelError(
                        f"{path}: the tokenizer gives {name!r} a token that the model lacks. "
                        "Save the model with its own tokenizer."
                    )
        with checkpoint.running(model, device):
            for context, spans in sentences.items():
                if opens(context):
                    spans = after_start(model, spans, checkpoint.start_token)
                read = [_at_end(span) for span in spans] if pooling == "end" else spans
                batches = run_batches(model, read, partial(pool, pooling=pooling))
                notes = {"device": model.device.type}
                yield Encoding(self._finite(batches, path), _token_facts(spans), notes)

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


def _at_end(span: Span) -> Span:
    return replace(span, positions=[span.positions[-1] + span.after])


def _token_facts(spans: list[Span]) -> dict[str, list[int]]:
    return {
        "tokens": [len(span.positions) for span in spans],
        "unknown": [int(span.unknown) for span in spans],
        "straddles": [int(span.straddles) for span in spans],
    }
