"""The one loader of transformers, for embedding and for fine-tuning."""

import inspect
import re
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForMaskedLM,
    AutoTokenizer,
)

from placeprobe.errors import CannotPredictWords, ModelError, WeightsIgnored, reason
from placeprobe.models.fetch import Origin, base_of
from placeprobe.models.folders import ADAPTER, has_tokenizer
from placeprobe.models.running import placed
from placeprobe.models.sizes import Precision, Sizes

#: Before the weights' names, if a compiled or distributed model was saved.
WRAPPERS = r"^(_orig_mod\.|module\.)+"
#: What the hidden states do not depend on: a pooler, and constants that older releases stored.
UNUSED = re.compile(
    r"(^|\.)pooler\.|\.(position_ids|token_type_ids|inv_freq|masked_bias|causal_mask|_float_tensor"
    r"|version)$|(attn|attention)\.bias$"
)
#: Also stored by some: a copy (mDeBERTa), a layer that never ran (ELECTRA), a table of sines.
LEFT_OVER = re.compile(r"word_embeddings\._weight$|embeddings_project\.|embed_positions\.weights$")
OTHER = "Give a masked or a causal model."


class Checkpoint:
    """A folder that `save_pretrained` wrote. Its weights are read only when asked for."""

    def __init__(
        self, path: str, trust_remote_code: bool = False, base_revision: str | None = None
    ) -> None:
        self.path, self.trust = path, {"trust_remote_code": trust_remote_code}
        origin = Origin(
            "transformer",
            path,
            local=True,
            trust_remote_code=trust_remote_code,
            chat_template=True,
            base_revision=base_revision,
        )
        self.base = Path(str(base_of(Path(path), origin)))
        with self._reading():
            self.config = AutoConfig.from_pretrained(self.base, **self.trust)
            holder = path if has_tokenizer(Path(path)) else self.base
            self.tokenizer = AutoTokenizer.from_pretrained(holder, **self.trust)
        self._check_tokenizer()

    def _check_tokenizer(self) -> None:
        path = self.path
        if self.tokenizer.is_fast and getattr(self.tokenizer.backend_tokenizer.model, "dropout", 0):
            self.tokenizer.backend_tokenizer.model.dropout = None  # It splits words at random.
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

    def body(self, dtype: str = "float32", untrained: bool = False, **spread: Any) -> Any:
        """What gives the hidden states, or with `untrained` its shape with seeded weights."""
        name = self._loader_name()
        model, missing = self._load(getattr(transformers, name), dtype, untrained, **spread)
        body = text_part(model if name == "AutoModel" else model.base_model)
        if not _takes_tokens(body):
            raise ModelError(f"{self.path} reads no text. Give a language model.")
        inside = next(path for path, part in model.named_modules() if part is body)
        if _has_encoder(model):  # Its embeddings may lie outside the encoder.
            self._refuse_missing([key for key in missing if not key.startswith("decoder.")])
        self._refuse_missing([key for key in missing if key.startswith(inside)])
        if spread and getattr(body, "pooler", None) is not None:  # The disk may not have it.
            body.pooler = torch.nn.Identity()
        return for_states(body).eval()

    def running(
        self, how: Precision, device: str, head: bool = False
    ) -> AbstractContextManager[Any]:
        """The body or, with its `head`, the whole language model, on its devices."""
        load = (
            partial(self.speaker, how.dtype)
            if head
            else partial(self.body, how.dtype, how.untrained)
        )
        return placed(load, Sizes.of(self.base), how, device)

    def speaker(self, dtype: str = "float32", **spread: Any) -> Any:
        """The masked or causal model, if its head was trained."""
        loader = self._head_loader()
        model, missing = self._load(loader, dtype, **spread)
        if lacking := [key for key in missing if not UNUSED.search(key)]:
            raise CannotPredictWords(
                f"{self.name} has no trained head for words: it lacks {lacking[0]}. {OTHER}"
            )
        return for_states(model).eval()

    @property
    def name(self) -> str:
        """For a message that is kept. A folder in the hub's cache is named after its model."""
        found = re.search(r"models--([^/]+)/snapshots", self.path)
        return found[1].replace("--", "/") if found else self.path

    def _head_loader(self) -> Any:
        if self.config.is_encoder_decoder:
            raise CannotPredictWords(f"{self.name} is an encoder-decoder. {OTHER}")
        own = getattr(self.config, "auto_map", {}) if self.trust["trust_remote_code"] else {}
        if self.is_masked or "AutoModelForMaskedLM" in own:
            return AutoModelForMaskedLM
        if (
            type(self.config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
            or "AutoModelForCausalLM" in own
        ):
            return AutoModelForCausalLM
        raise CannotPredictWords(f"{self.name} is of a kind that predicts no words. {OTHER}")

    def with_head(self) -> tuple[Any, list[str]]:
        """The masked or causal model in float32, and the weights of its head that are new."""
        loader = self._head_loader()
        if not self.tokenizer.is_fast:
            raise ModelError(f"{self.path} has no fast tokenizer. Fine-tune another model.")
        model, missing = self._load(loader, "float32")
        body = f"{model.base_model_prefix}."
        self._refuse_missing([key.removeprefix(body) for key in missing if key.startswith(body)])
        return model, missing

    def max_tokens(self, body: Any) -> int:
        config = getattr(self.config, "text_config", None) or self.config
        positions = getattr(config, "max_position_embeddings", None) or 0
        if positions <= 0:
            return int(self.tokenizer.model_max_length)
        # RoBERTa's family starts counting positions after the padding token's id.
        padding = getattr(getattr(body, "embeddings", None), "padding_idx", None)
        return int(positions if padding is None else positions - padding - 1)

    def count_parameters(self) -> int:
        """Of the class that it was saved from, with a tied weight counted once. None is read."""
        saved = getattr(transformers, (self.config.architectures or [""])[0], None)
        with self._reading(), torch.device("meta"):
            if saved and saved.config_class is type(self.config):
                return int(saved(self.config).num_parameters())
            loader = getattr(transformers, self._loader_name())
            return int(loader.from_config(self.config, **self.trust).num_parameters())

    def _loader_name(self) -> str:
        """AutoModel, unless that would pass over the checkpoint's own class."""
        if self.config.model_type == "dpr" and self.config.architectures:  # It has three.
            return str(self.config.architectures[0])
        own = getattr(self.config, "auto_map", {}) if self.trust["trust_remote_code"] else {}
        loaders = sorted(name for name in own if name.startswith("AutoModel"))
        if loaders and not hasattr(transformers, loaders[0]):
            raise ModelError(
                f"{self.path}: its `auto_map` has {loaders[0]}, which transformers no longer has. "
                "Rename that in its config.json, as to AutoModelForCausalLM."
            )
        return loaders[0] if loaders else "AutoModel"

    def _load(
        self, loader: Any, dtype: str, untrained: bool = False, **spread: Any
    ) -> tuple[Any, list[str]]:
        """The model, and the weights that the folder lacks: transformers draws those at random."""
        options = {"dtype": getattr(torch, dtype), **self.trust}
        missing: list[str] = []
        is_adapted = Path(self.path, ADAPTER).is_file()
        with self._reading(), torch.random.fork_rng(devices=[]):
            if untrained:
                torch.default_generator.manual_seed(0)
                model = loader.from_config(self.config, **options)
            elif is_adapted:
                from placeprobe.models.adapters import merge_adapter

                model, missing = self._read(loader, options)
                merge_adapter(model, Path(self.path))
            else:
                return self._read(loader, options | spread)
        return _dispatched(model, **spread) if spread else model, missing

    def _read(self, loader: Any, options: dict[str, Any]) -> tuple[Any, list[str]]:
        with _without_adapter(self.base) as folder:
            load = partial(loader.from_pretrained, folder, output_loading_info=True, **options)
            model, report = load()
            if any(re.match(WRAPPERS, key) for key in report["unexpected_keys"]):
                model, report = load(key_mapping={WRAPPERS: ""})
        model.name_or_path = self.path
        self._refuse_dropped(model, sorted(report["unexpected_keys"]))
        return model, sorted(report["missing_keys"])

    def _refuse_dropped(self, model: Any, unread: list[str]) -> None:
        """Only a head's weights may go unread."""
        from transformers.quantizers import AutoHfQuantizer

        parts = {model.base_model_prefix, *dict(model.base_model.named_children())}
        in_body = (key for key in unread if key.split(".")[0] in parts)
        dropped = [key for key in in_body if not UNUSED.search(key) and not LEFT_OVER.search(key)]
        scheme = getattr(self.config, "quantization_config", None)
        faults = []
        if scheme and not AutoHfQuantizer.supports_quant_method(dict(scheme)):
            faults.append(f"its quantisation ({dict(scheme).get('quant_method')})")
        if dropped:
            faults.append(f"{len(dropped)} of its weights, such as {dropped[0]}")
        if faults:
            raise WeightsIgnored(
                f"{self.path} cannot be used whole: transformers would ignore "
                f"{' and '.join(faults)}. Give a plain checkpoint, unquantised and with any "
                "adapter merged or in files of its own, with the config.json that it was made with."
            )

    def _refuse_missing(self, keys: list[str]) -> None:
        if needed := [key for key in keys if not UNUSED.search(key)]:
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
        except ModelError:
            raise
        except Exception as error:  # Each file format's library has exceptions of its own.
            cure = "Unless that names another cure, save or fetch its files again"
            if isinstance(error, ImportError):
                cure = "Install what it needs"
            raise ModelError(f"{self.path} cannot be loaded: {reason(error)}. {cure}.") from error
        finally:
            transformers.logging.set_verbosity(level)


def text_part(model: Any) -> Any:
    """Of an encoder-decoder, a model of texts and images such as CLIP, or a retriever of DPR."""
    if _has_encoder(model):
        return model.get_encoder()
    if hasattr(model, "text_projection") or hasattr(model, "logit_scale"):
        return getattr(model, "text_model", model)
    return getattr(model, "bert_model", model)


def for_states(model: Any) -> Any:
    model.config.use_cache, model.config.return_dict = False, True
    # No batch is padded, but a start token may be the padding token too.
    model.warn_if_padding_and_no_attention_mask = lambda *_: None
    return model


def _dispatched(
    model: Any, device_map: str, max_memory: dict[Any, int], offload_folder: str
) -> Any:
    """Spread a model that had to be made whole in memory first."""
    import accelerate

    whole = list(model._no_split_modules or [])
    places = accelerate.infer_auto_device_map(model, max_memory, whole)
    return accelerate.dispatch_model(model, places, offload_dir=offload_folder)


def _has_encoder(model: Any) -> bool:
    has_both = hasattr(model, "encoder") and hasattr(model, "decoder")
    return has_both and _takes_tokens(model.encoder)


def _takes_tokens(model: Any) -> bool:
    """Or passes on whatever it is given."""
    return bool({"input_ids", "args"} & set(inspect.signature(model.forward).parameters))


@contextmanager
def _without_adapter(folder: Path) -> Iterator[Path]:
    """transformers would load an adapter by itself, and pass over the weights that do not fit."""
    if not (folder / ADAPTER).is_file():
        yield folder
        return
    with tempfile.TemporaryDirectory() as view:
        for file in folder.iterdir():
            if file.name != ADAPTER:
                Path(view, file.name).symlink_to(file.absolute())
        yield Path(view)
