"""A model that its owner has in memory, and may be training."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from placeprobe.errors import ModelError
from placeprobe.models.loading import Checkpoint


class Borrowed(Checkpoint):
    """It runs a twin that shares the weights and nothing else, so no mode, hook or setting of the
    owner's model changes. The twin stays on the model's device."""

    def __init__(self, model: torch.nn.Module, tokenizer: Any) -> None:
        # A compiled, distributed or adapted model holds the plain one inside.
        inner = next((each for each in model.modules() if isinstance(each, PreTrainedModel)), None)
        if inner is None:
            raise ModelError(
                f"model: a {type(model).__name__} holds no model of transformers. "
                "Compute its vectors yourself, and give those to `evaluate` or `probe`."
            )
        if not isinstance(tokenizer, PreTrainedTokenizerBase):
            raise ModelError("tokenizer: a model in memory needs its own, as in `tokenizer=tok`.")
        self.model, self.config = inner, inner.config
        self.path = inner.name_or_path or type(inner).__name__
        self.tokenizer = copy.deepcopy(tokenizer)  # Each call resets its padding and truncation.
        self._check_tokenizer()

    def body(self, dtype: str = "float32", untrained: bool = False) -> Any:
        body = self.model.base_model
        shared = {id(weights): weights for weights in body.parameters()}
        return self._for_states(copy.deepcopy(body, shared))

    @contextmanager
    def running(self, body: Any, device: str) -> Iterator[None]:
        if device not in ("auto", body.device.type):
            raise ModelError(
                f"device: a model in memory runs where it is, on {body.device}. "
                "Move it first, or drop `device`."
            )
        gpus = {weights.device for weights in body.parameters() if weights.is_cuda}
        with torch.random.fork_rng(devices=gpus), torch.autocast(body.device.type, enabled=False):
            yield
