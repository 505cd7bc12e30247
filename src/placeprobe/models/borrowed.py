"""A model that its owner has in memory, and may be training."""

import copy
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from placeprobe.errors import CannotPredictWords, ModelError
from placeprobe.models.loading import Checkpoint, for_states, text_part
from placeprobe.models.sizes import Precision


class Borrowed(Checkpoint):
    """It runs where it is, and every mode, hook and setting is put back afterwards."""

    def __init__(self, model: torch.nn.Module, tokenizer: Any) -> None:
        inner = list(dict.fromkeys(_outermost(model)))
        if not inner:
            raise ModelError(
                f"model: a {type(model).__name__} holds no model of transformers. "
                "Compute its vectors yourself, and give those to `evaluate` or `probe`."
            )
        if len(inner) > 1:
            raise ModelError(f"model: it holds {len(inner)} models. Give the one to probe.")
        if getattr(getattr(model, "active_peft_config", None), "is_prompt_learning", False):
            raise ModelError(
                "model: its adapter adds learnt tokens to the prompt, which is not supported. "
                "Compute its vectors yourself, and give those to `evaluate` or `probe`."
            )
        if not isinstance(tokenizer, PreTrainedTokenizerBase):
            raise ModelError("tokenizer: a model in memory needs its own, as in `tokenizer=tok`.")
        self.model, self.config = inner[0], inner[0].config
        self.path = self.model.name_or_path or type(self.model).__name__
        self.tokenizer = copy.deepcopy(tokenizer)  # Each call resets its padding and truncation.
        self._check_tokenizer()

    @contextmanager
    def running(self, how: Precision, device: str, head: bool = False) -> Iterator[Any]:
        body = self.model if head else text_part(self.model.base_model)
        has_head = re.search("MaskedLM|CausalLM|LMHead", str(type(body).__mro__))
        if head and (self.config.is_encoder_decoder or not has_head):
            raise CannotPredictWords(
                f"model: a {type(body).__name__} cannot be asked. "
                "Give its name or path, so that it is loaded with its head if it has one."
            )
        if device not in ("auto", body.device.type):
            raise ModelError(
                f"device: a model in memory runs where it is, on {body.device}. "
                "Move it first, or drop `device`."
            )
        gpus = {weights.device for weights in body.parameters() if weights.is_cuda}
        with (
            _restoring([body.config, *body.modules()]),
            torch.random.fork_rng(devices=gpus),
            torch.autocast(body.device.type, enabled=False),
        ):
            for module in for_states(body).modules():
                module.training = False  # Some layers' `eval` merges weights.
                vars(module).pop("_compiled_call_impl", None)  # It would compile every shape.
            yield body


def _outermost(module: torch.nn.Module) -> Iterator[Any]:
    """A compiled, distributed or adapted model holds the plain one inside."""
    if isinstance(module, PreTrainedModel):
        yield module
    else:
        for child in module.children():
            yield from _outermost(child)


@contextmanager
def _restoring(owners: list[Any]) -> Iterator[None]:
    """Put back their attributes, and what the dicts among those held, such as hooks."""
    tables = [vars(owner) for owner in owners]
    tables += [inner for table in tables for inner in table.values() if isinstance(inner, dict)]
    before = [dict(table) for table in tables]
    try:
        yield
    finally:
        for table, held in zip(tables, before, strict=True):
            table.clear()
            table.update(held)
