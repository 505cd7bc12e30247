"""The one loader of transformers, for embedding and for fine-tuning."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import torch
import transformers
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForCausalLM,
    AutoModelForMaskedLM,
    AutoTokenizer,
)

from placeprobe.errors import ModelError, reason
from placeprobe.models.forward import on_device


class Checkpoint:
    """A folder that `save_pretrained` wrote. Its weights are read only when asked for."""

    def __init__(self, path: str, trust_remote_code: bool = False) -> None:
        self.path, self.trust = path, {"trust_remote_code": trust_remote_code}
        with self._reading():
            self.config = AutoConfig.from_pretrained(path, **self.trust)
            self.tokenizer = AutoTokenizer.from_pretrained(path, **self.trust)
        self._check_tokenizer()

    def _check_tokenizer(self) -> None:
        path = self.path
        if not self.tokenizer.is_fast:
            raise ModelError(f"{path}: its tokenizer gives no offsets. Add a tokenizer.json.")
        if len(self.tokenizer) <= len(self.tokenizer.added_tokens_decoder) + 1:
            raise ModelError(f"{path} has no tokenizer. Save it there with `save_pretrained`.")

    @property
    def start_token(self) -> int | None:
        """Models with none of their own begin a text with the end of the last one."""
        start = self.tokenizer.bos_token_id
        return self.tokenizer.eos_token_id if start is None else start

    @property
    def is_masked(self) -> bool:
        has_head = type(self.config) in transformers.MODEL_FOR_MASKED_LM_MAPPING
        return has_head and not getattr(self.config, "is_decoder", False)

    def body(self, dtype: str = "float32", untrained: bool = False) -> Any:
        """What gives the hidden states, or with `untrained` its shape with seeded weights."""
        model, missing = self._load(AutoModel, dtype, untrained)
        if _has_encoder(model):
            missing = [key for key in missing if not key.startswith("decoder.")]
        self._refuse_missing(missing)
        return for_states(text_part(model)).eval()

    def running(self, body: Any, device: str) -> AbstractContextManager[None]:
        return on_device(body, device)

    def with_head(self) -> tuple[Any, list[str]]:
        """The masked or causal model in float32, and the weights of its head that are new."""
        if self.config.is_encoder_decoder:
            raise ModelError(f"{self.path} is an encoder-decoder. Give a masked or a causal model.")
        loader = AutoModelForMaskedLM if self.is_masked else AutoModelForCausalLM
        model, missing = self._load(loader, "float32")
        body = f"{model.base_model_prefix}."
        self._refuse_missing([key.removeprefix(body) for key in missing if key.startswith(body)])
        return model, missing

    def max_tokens(self, body: Any) -> int:
        positions = getattr(self.config, "max_position_embeddings", None) or 0
        if positions <= 0:
            return int(self.tokenizer.model_max_length)
        # RoBERTa's family starts counting positions after the padding token's id.
        padding = getattr(getattr(body, "embeddings", None), "padding_idx", None)
        return int(positions if padding is None else positions - padding - 1)

    def _load(self, loader: Any, dtype: str, untrained: bool = False) -> tuple[Any, list[str]]:
        """The model, and the weights that the folder lacks: transformers draws those at random."""
        options = {"dtype": getattr(torch, dtype), **self.trust}
        with self._reading(), torch.random.fork_rng(devices=[]):
            if untrained:
                torch.default_generator.manual_seed(0)
                return loader.from_config(self.config, **options), []
            model, report = loader.from_pretrained(self.path, output_loading_info=True, **options)
        return model, sorted(report["missing_keys"])

    def _refuse_missing(self, keys: list[str]) -> None:
        if needed := [key for key in keys if not key.startswith("pooler.")]:
            raise ModelError(
                f"{self.path} lacks {len(needed)} of its weights, such as {needed[0]}. "
                "Save the whole model with `save_pretrained`."
            )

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


def text_part(model: Any) -> Any:
    return model.get_encoder() if _has_encoder(model) else model


def for_states(model: Any) -> Any:
    model.config.use_cache, model.config.return_dict = False, True
    # No batch is padded, but a start token may be the padding token too.
    model.warn_if_padding_and_no_attention_mask = lambda *_: None
    return model


def _has_encoder(model: Any) -> bool:
    return hasattr(model, "encoder") and hasattr(model, "decoder")
