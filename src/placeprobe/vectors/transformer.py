"""Encoders, decoders and encoder-decoders, through transformers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import torch
import transformers
from transformers import AutoConfig, AutoModel, AutoTokenizer
from transformers.pytorch_utils import Conv1D

from placeprobe.devices import leased
from placeprobe.errors import ModelError, reason
from placeprobe.matmul import has_onednn, speed_up
from placeprobe.vectors.forward import run_batches
from placeprobe.vectors.source import Batch, Encoding, Source
from placeprobe.vectors.spans import Span, find_spans


class Transformer(Source):
    """The model in a folder, or with `untrained` its architecture with seeded random weights."""

    def __init__(
        self,
        path: str,
        dtype: str = "float32",
        trust_remote_code: bool = False,
        untrained: bool = False,
    ) -> None:
        self.path, self.dtype, self.untrained = path, dtype, untrained
        self.trust = {"trust_remote_code": trust_remote_code}
        with self._reading():
            self.config = AutoConfig.from_pretrained(path, **self.trust)
            self.tokenizer = AutoTokenizer.from_pretrained(path, **self.trust)
        if not self.tokenizer.is_fast:
            raise ModelError(f"{path}: its tokenizer gives no offsets. Add a tokenizer.json.")
        if len(self.tokenizer) <= len(self.tokenizer.added_tokens_decoder) + 1:
            raise ModelError(f"{path} has no tokenizer. Save it there with `save_pretrained`.")

    @cached_property
    def model(self) -> Any:
        dtype = getattr(torch, self.dtype)
        with self._reading(), torch.random.fork_rng(devices=[]):
            if self.untrained:
                torch.default_generator.manual_seed(0)
                model, missing = AutoModel.from_config(self.config, dtype=dtype, **self.trust), []
            else:
                model, report = AutoModel.from_pretrained(
                    self.path, dtype=dtype, output_loading_info=True, **self.trust
                )
                missing = report["missing_keys"]
        has_encoder = hasattr(model, "encoder") and hasattr(model, "decoder")
        # transformers fills in at random what a checkpoint lacks.
        unused = ("pooler.", "decoder.") if has_encoder else ("pooler.",)
        missing = sorted(key for key in missing if not key.startswith(unused))
        if missing:
            raise ModelError(
                f"{self.path} lacks {len(missing)} of its weights, such as {missing[0]}. "
                "Save the whole model with `save_pretrained`."
            )
        model = model.get_encoder() if has_encoder else model
        model.config.use_cache = False
        return model.eval()

    @contextmanager
    def opened(self, device: str) -> Iterator[None]:
        model = self.model
        with leased(device) as target:
            try:
                _speed_up_linear_layers(model.to(target))
                yield
            except torch.OutOfMemoryError:
                raise ModelError(
                    f"{self.path} does not fit in the GPU's memory. "
                    "Set its `dtype: bfloat16`, or `device: cpu`."
                ) from None
            finally:
                model.to("meta")
                del self.model

    def encode(self, names: Sequence[str], context: str, pooling: str) -> Encoding:
        spans = find_spans(self.tokenizer, context, names)
        limit, vocabulary = self._max_tokens(), self.model.get_input_embeddings().weight.shape[0]
        for name, span in zip(names, spans, strict=True):
            if len(span.ids) > limit:
                raise ModelError(
                    f"With {name!r}, the context {context[:60]!r} has {len(span.ids)} tokens, but "
                    f"the model takes at most {limit}. Shorten the context or the name."
                )
            if max(span.ids) >= vocabulary:
                raise ModelError(
                    f"{self.path}: the tokenizer gives {name!r} a token that the model lacks. "
                    "Save the model with its own tokenizer."
                )
        per_name = {
            "tokens": [len(span.positions) for span in spans],
            "unknown": [int(span.unknown) for span in spans],
            "straddles": [int(span.straddles) for span in spans],
        }
        return Encoding(self._batches(spans, pooling), per_name, {"device": self.model.device.type})

    def _batches(self, spans: list[Span], pooling: str) -> Iterator[Batch]:
        for rows, vectors in run_batches(self.model, spans, pooling):
            if not np.isfinite(vectors).all():
                raise ModelError(
                    f"{self.path} gives states that are not finite in {self.dtype}. "
                    "Use a wider `dtype`, or check the checkpoint."
                )
            yield rows, vectors

    def _max_tokens(self) -> int:
        positions = getattr(self.config, "max_position_embeddings", None) or 0
        if positions <= 0:
            return int(self.tokenizer.model_max_length)
        # RoBERTa's family starts counting positions after the padding token's id.
        padding = getattr(getattr(self.model, "embeddings", None), "padding_idx", None)
        return int(positions if padding is None else positions - padding - 1)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """Report a folder that cannot be read, and hide the notes on heads that are not used."""
        level = transformers.logging.get_verbosity()
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            yield
        except Exception as error:  # Each file format's library has exceptions of its own.
            raise ModelError(
                f"{self.path} cannot be loaded: {reason(error)}. "
                "If a file is damaged, delete it and save or fetch it again."
            ) from error
        finally:
            transformers.logging.set_verbosity(level)


def _speed_up_linear_layers(model: Any) -> None:
    for layer in model.modules():
        if type(layer) in (torch.nn.Linear, Conv1D) and has_onednn(layer.weight):
            speed_up(
                layer, layer.weight.T if isinstance(layer, Conv1D) else layer.weight, layer.bias
            )
