"""Run a model that the user has in memory, and may be training, without changing it."""

import copy
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from placeprobe.errors import CannotPredictWords, ModelError
from placeprobe.models.loading import Checkpoint, text_part
from placeprobe.models.sizes import Precision
from placeprobe.models.tokenizer import prepare_tokenizer, splits_words_wrongly


class InMemoryCheckpoint(Checkpoint):
    """A user's model object. It runs on its own device, and its state is restored afterwards."""

    def __init__(self, model: torch.nn.Module, tokenizer: Any) -> None:
        inner = list(dict.fromkeys(_unwrap(model)))
        if not inner:
            raise ModelError(
                f"model: a {type(model).__name__} holds no model of the transformers library. "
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
            raise ModelError("tokenizer: a model in memory needs its own. Pass it as `tokenizer=`.")
        if splits_words_wrongly(tokenizer):
            raise ModelError(
                "tokenizer: transformers reports that it splits words by a wrong pattern. Load it "
                "with `fix_mistral_regex=True`, or with False if the model was trained that way."
            )
        self.model, self.config = inner[0], inner[0].config
        self.path = self.model.name_or_path or type(self.model).__name__
        self.tokenizer = copy.deepcopy(tokenizer)  # Tokenizing resets padding and truncation.
        prepare_tokenizer(self.tokenizer, self.path)

    @contextmanager
    def running(self, how: Precision, device: str, head: bool = False) -> Iterator[Any]:
        """Yield the model in evaluation mode, and then restore its modes, hooks and config."""
        body = self.model if head else text_part(self.model.base_model)
        has_head = re.search("MaskedLM|CausalLM|LMHead|ConditionalGen", str(type(body).__mro__))
        if head and (self.config.is_encoder_decoder or not has_head):
            raise CannotPredictWords(
                f"model: a {type(body).__name__} cannot be asked, as it has no masked or causal "
                "language-modelling head. Give its name or path to load it with any such head."
            )
        if device not in ("auto", body.device.type):
            raise ModelError(
                f"device: a model in memory runs where it is, on {body.device}. "
                "Move it with `.to()` first, or leave out `device`."
            )
        gpus = {weights.device for weights in body.parameters() if weights.is_cuda}
        with (
            _restoring([body.config, *body.modules()]),
            torch.random.fork_rng(devices=gpus),
            torch.autocast(body.device.type, enabled=False),
        ):
            for module in self._prepare(body).modules():
                module.training = False  # `eval()` would make some LoRA layers merge weights.
                # A compiled module would be compiled again for every shape of batch.
                vars(module).pop("_compiled_call_impl", None)
            yield body


def _unwrap(module: torch.nn.Module) -> Iterator[Any]:
    """Yield the transformers models inside any wrappers, such as those of compile, DDP or peft."""
    if isinstance(module, PreTrainedModel):
        yield module
    else:
        for child in module.children():
            yield from _unwrap(child)


@contextmanager
def _restoring(objects: list[Any]) -> Iterator[None]:
    """Restore the objects' attributes after the block, with the contents of dicts such as hooks."""
    tables = [vars(each) for each in objects]
    tables += [inner for table in tables for inner in table.values() if isinstance(inner, dict)]
    saved = [dict(table) for table in tables]
    try:
        yield
    finally:
        for table, contents in zip(tables, saved, strict=True):
            table.clear()
            table.update(contents)
