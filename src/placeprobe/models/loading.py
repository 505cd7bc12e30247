"""Load a transformers checkpoint, with any peft adapter, to embed, ask or fine-tune.

A checkpoint is refused if transformers would fill in missing weights at random, or ignore some.
"""

import inspect
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers

from placeprobe.errors import (
    CannotPredictWords,
    ModelError,
    WeightsIgnored,
    cannot_load,
    without_middle,
)
from placeprobe.models.fetch import cached_base, fetch_base, file_patterns
from placeprobe.models.folders import ADAPTER, display_name, is_dequantised, quantisation
from placeprobe.models.parameters import count_on_meta_device
from placeprobe.models.running import on_device
from placeprobe.models.sizes import Precision, Sizes
from placeprobe.models.tokenizer import load_tokenizer

#: The prefixes that the weights' names get when a compiled or distributed model is saved.
WRAPPERS = r"^(_orig_mod\.|module\.)+"
#: Weights that cannot change the hidden states: the pooler, and buffers that old releases saved.
UNUSED = re.compile(
    r"(^|\.)pooler\.|\.(position_ids|token_type_ids|inv_freq|masked_bias|causal_mask|_float_tensor"
    r"|version)$|(attn|attention)\.bias$"
)
#: Surplus weights in some published checkpoints: a copy of the embeddings (mDeBERTa), a layer that
#: is never run (ELECTRA), and a table of sinusoidal positions.
LEFT_OVER = re.compile(r"word_embeddings\._weight$|embeddings_project\.|embed_positions\.weights$")
#: The prefix of the weights' names in a peft adapter.
PEFT_ROOT = "base_model.model."
USE_ANOTHER = "Give a masked or a causal model."


class Checkpoint:
    """A folder that `save_pretrained` wrote. Its weights are read only when they are needed."""

    def __init__(
        self, path: str, trust_remote_code: bool = False, base_revision: str | None = None
    ) -> None:
        self.path, self.trust = path, {"trust_remote_code": trust_remote_code}
        patterns = file_patterns(trust_remote_code)
        #: The folder with the full weights. It differs from `path` only for an adapter.
        cached = cached_base(Path(path), base_revision)
        self.base = cached or fetch_base(Path(path), base_revision, patterns)
        with self._reading():
            self.config = transformers.AutoConfig.from_pretrained(self.base, **self.trust)
            self.tokenizer = load_tokenizer(Path(path), self.base, trust_remote_code)
        #: The auto classes for which the checkpoint has custom code that may be run.
        self.auto_map = getattr(self.config, "auto_map", {}) if trust_remote_code else {}

    @property
    def name(self) -> str:
        """Return the model's hub id or path, for messages."""
        return display_name(self.path)

    @property
    def is_masked(self) -> bool:
        """Return whether the config is that of a masked language model."""
        has_head = type(self.config) in transformers.MODEL_FOR_MASKED_LM_MAPPING
        return has_head and not getattr(self.config, "is_decoder", False)

    def running(
        self, how: Precision, device: str, head: bool = False
    ) -> AbstractContextManager[Any]:
        """Load the model onto its devices for inference. `head` adds its language-model head."""
        load = partial(self.language_model if head else self.body, how.dtype, how.untrained)
        return on_device(load, Sizes.of(self.base), how, device)

    def body(self, dtype: str = "float32", untrained: bool = False, **placement: Any) -> Any:
        """Load the part of the model that turns text into hidden states, without any head.

        With `untrained`, it gets seeded random weights. `placement` takes the arguments of
        `from_pretrained` that split a model across devices, such as `device_map`.
        """
        name = self._body_class()
        model, missing = self._load(name, dtype, untrained, **placement)
        body = text_part(model if name == "AutoModel" else model.base_model)
        if not _takes_tokens(body):
            raise ModelError(f"{self.path} reads no text. Give a language model.")
        prefix = next(path for path, part in model.named_modules() if part is body)
        if _has_encoder(model):  # The shared embeddings may lie outside the encoder.
            self._refuse_missing([key for key in missing if not key.startswith("decoder.")])
        self._refuse_missing([key for key in missing if key.startswith(prefix)])
        # A pooler that the checkpoint lacks could not be read back after offloading to disk.
        if placement and getattr(body, "pooler", None) is not None:
            body.pooler = torch.nn.Identity()
        return self._prepare(body).eval()

    def language_model(self, dtype: str, untrained: bool, **placement: Any) -> Any:
        """Load the masked or causal model for inference. The checkpoint must hold its head."""
        model, missing = self._load(self._head_class(), dtype, untrained, **placement)
        if needed := [key for key in missing if not UNUSED.search(key)]:
            raise CannotPredictWords(
                f"{self.name} has no trained head for predicting words: the checkpoint lacks "
                f"{needed[0]}. {USE_ANOTHER}"
            )
        return self._prepare(model).eval()

    def with_head(self) -> tuple[Any, list[str]]:
        """Load the masked or causal model in float32, for fine-tuning.

        Return it with the names of the head's weights that were missing and so are random.
        """
        name = self._head_class()
        if not self.tokenizer.is_fast:
            raise ModelError(f"{self.path} has no fast tokenizer. Fine-tune another model.")
        model, missing = self._load(name, "float32")
        body = f"{model.base_model_prefix}."
        self._refuse_missing([key.removeprefix(body) for key in missing if key.startswith(body)])
        return model, missing

    def check_inputs(
        self, model: Any, texts: Iterable[str], rows: Iterable[Sequence[int]], extra: int = 0
    ) -> None:
        """Refuse a text that is too long for the model, or has a token outside its vocabulary.

        `rows` has the token ids of each text, to which the caller may add `extra` more.
        """
        limit, vocabulary = self._max_tokens(model), len(model.get_input_embeddings().weight)
        for text, ids in zip(texts, rows, strict=True):
            if len(ids) + extra > limit:
                shown = without_middle(text)
                raise ModelError(
                    f"{shown!r} has {len(ids) + extra} tokens, but {self.name} takes at most "
                    f"{limit}. Shorten the context or template, or the name."
                )
            if max(ids) >= vocabulary:
                raise ModelError(
                    f"{self.name}: the tokenizer gives {text[:100]!r} a token that is not in the "
                    "model's vocabulary. Save the model with its own tokenizer."
                )

    def _max_tokens(self, model: Any) -> int:
        """Return the length of the longest input that the model accepts."""
        config = getattr(self.config, "text_config", None) or self.config
        positions = getattr(config, "max_position_embeddings", None) or 0
        if positions <= 0:
            return int(self.tokenizer.model_max_length)
        # RoBERTa's family starts counting positions after the padding token's id.
        embeddings = getattr(getattr(model, "base_model", model), "embeddings", None)
        padding = getattr(embeddings, "padding_idx", None)
        return int(positions if padding is None else positions - padding - 1)

    def count_parameters(self) -> int:
        """Count the parameters of the class that was saved, without reading any weights.

        Tied weights are counted once.
        """
        with self._reading():
            return count_on_meta_device(self.config, self._body_class(), **self.trust)

    def _body_class(self) -> str:
        """Return the name of the class that loads the body: AutoModel, unless that is wrong."""
        if self.config.model_type == "dpr" and self.config.architectures:  # DPR has three classes.
            return str(self.config.architectures[0])
        name = min((key for key in self.auto_map if key.startswith("AutoModel")), default=None)
        if name and not hasattr(transformers, name):
            raise ModelError(
                f"{self.path}: `auto_map` in its config.json names {name}, which transformers no "
                "longer has. Replace that key with a current one, such as AutoModelForCausalLM."
            )
        return name or "AutoModel"

    def _head_class(self) -> str:
        """Return the name of the class that loads the model with a language-modelling head."""
        if self.config.is_encoder_decoder:
            raise CannotPredictWords(f"{self.name} is an encoder-decoder. {USE_ANOTHER}")
        if self.is_masked or "AutoModelForMaskedLM" in self.auto_map:
            return "AutoModelForMaskedLM"
        is_causal = type(self.config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
        if is_causal or "AutoModelForCausalLM" in self.auto_map:
            return "AutoModelForCausalLM"
        if type(self.config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
            return "AutoModelForImageTextToText"  # Without an image, it is a causal model.
        raise CannotPredictWords(f"{self.name} is of a type that predicts no words. {USE_ANOTHER}")

    def _load(
        self, class_name: str, dtype: str, untrained: bool = False, **placement: Any
    ) -> tuple[Any, list[str]]:
        """Return the model, and the names of the weights that were missing and so are random."""
        loader = getattr(transformers, class_name)
        options = {"dtype": getattr(torch, dtype), **self.trust}
        missing: list[str] = []
        with self._reading(), torch.random.fork_rng(devices=[]):
            if untrained:
                torch.default_generator.manual_seed(0)
                model = loader.from_config(self.config, **options)
            elif Path(self.path, ADAPTER).is_file():
                model, missing = self._read(loader, options)
                _merge_adapter(model, Path(self.path))
            else:
                return self._read(loader, options | placement)
        if placement:  # The model had to be built in main memory, and can only now be split.
            import accelerate

            unsplit = list(model._no_split_modules or [])
            devices = accelerate.infer_auto_device_map(model, placement["max_memory"], unsplit)
            accelerate.dispatch_model(model, devices, offload_dir=placement["offload_folder"])
        return model, missing

    def _read(self, loader: Any, options: dict[str, Any]) -> tuple[Any, list[str]]:
        """Load the full weights without any adapter, and return what `_load` returns."""
        from transformers.quantizers import AutoQuantizationConfig

        # By default transformers downloads kernels from the hub, which a compute node cannot reach.
        folder, options = self.base, options | {"use_kernels": False}
        if is_dequantised(folder):
            scheme = quantisation(folder) | {"dequantize": True}
            options["quantization_config"] = AutoQuantizationConfig.from_dict(scheme)
        with tempfile.TemporaryDirectory() as view:
            # transformers would load an adapter itself, and skip any weights that do not fit.
            # It is therefore given a folder of links to all files but the adapter's config.
            if (folder / ADAPTER).is_file():
                for file in set(folder.iterdir()) - {folder / ADAPTER}:
                    Path(view, file.name).symlink_to(file.absolute())
                folder = Path(view)
            load = partial(loader.from_pretrained, folder, output_loading_info=True, **options)
            model, report = load()
            if any(re.match(WRAPPERS, key) for key in report["unexpected_keys"]):
                model, report = load(key_mapping={WRAPPERS: ""})
        self._refuse_ignored(model, sorted(report["unexpected_keys"]))
        return model, sorted(report["missing_keys"])

    def _prepare(self, model: Any) -> Any:
        """Set up the model for plain forward passes, and return it."""
        _input_embeddings(model, self.name)
        model.name_or_path = self.path  # Error messages name the model by this.
        model.config.use_cache, model.config.return_dict = False, True
        # No batch is padded, but the start token may be the padding token, which causes a warning.
        model.warn_if_padding_and_no_attention_mask = lambda *_: None
        return model

    def _refuse_ignored(self, model: Any, unexpected: list[str]) -> None:
        """Raise an error if transformers ignored the quantisation, or weights outside a head."""
        from transformers.quantizers import AutoHfQuantizer

        parts = {model.base_model_prefix, *dict(model.base_model.named_children())}
        in_body = (key for key in unexpected if key.split(".")[0] in parts)
        dropped = [key for key in in_body if not UNUSED.search(key) and not LEFT_OVER.search(key)]
        scheme = quantisation(self.base)
        ignored = []
        if scheme and not AutoHfQuantizer.supports_quant_method(scheme):
            ignored.append(f"its quantisation ({scheme.get('quant_method')})")
        if dropped:
            ignored.append(f"{len(dropped)} of its weights, such as {dropped[0]}")
        if ignored:
            raise WeightsIgnored(
                f"{self.path} cannot be loaded faithfully: transformers would ignore "
                f"{' and '.join(ignored)}. Give an unquantised checkpoint with its original "
                "config.json. Any adapter must be merged into it, or saved in separate files."
            )

    def _refuse_missing(self, keys: list[str]) -> None:
        """Raise an error if the hidden states depend on any of these missing weights."""
        if needed := [key for key in keys if not UNUSED.search(key)]:
            raise ModelError(
                f"{self.path} lacks {len(needed)} of its weights, such as {needed[0]}. "
                "Save the whole model with `save_pretrained`."
            )

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """Turn a failure to load into a ModelError, and silence warnings about unused heads."""
        level = transformers.logging.get_verbosity()
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            yield
        except ModelError:
            raise
        except Exception as error:  # Each file format's library has exceptions of its own.
            raise cannot_load(self.path, error) from error
        finally:
            transformers.logging.set_verbosity(level)


def text_part(model: Any) -> Any:
    """Return the text encoder of an encoder-decoder, CLIP or DPR, and any other model as it is."""
    if _has_encoder(model):
        return model.get_encoder()
    if hasattr(model, "text_projection") or hasattr(model, "logit_scale"):
        return getattr(model, "text_model", model)
    return getattr(model, "bert_model", model)


def _input_embeddings(model: Any, name: str) -> Any:
    """Return the model's table of token embeddings, and refuse a model that has none."""
    with suppress(NotImplementedError, AttributeError):
        if hasattr(table := model.get_input_embeddings(), "weight"):
            return table
    raise ModelError(
        f"{name} has no table of input embeddings with a row for each token, so placeprobe cannot "
        "run it. Compute its vectors yourself, and give them as an .npz file."
    )


def _has_encoder(model: Any) -> bool:
    """Return whether the model is an encoder-decoder whose encoder reads text."""
    has_both = hasattr(model, "encoder") and hasattr(model, "decoder")
    return has_both and _takes_tokens(model.encoder)


def _takes_tokens(model: Any) -> bool:
    """Return whether the model's `forward` accepts `input_ids`, by name or through `*args`."""
    return bool({"input_ids", "args"} & set(inspect.signature(model.forward).parameters))


def _merge_adapter(model: Any, folder: Path) -> None:
    """Merge the peft adapter in `folder`, such as a LoRA, into the weights of its base model.

    The adapter may have been trained with a head that `model` lacks, or without the head it has.
    """
    import peft

    config = peft.PeftConfig.from_pretrained(str(folder))
    if config.is_prompt_learning or config.is_adaption_prompt:
        raise ModelError(
            f"{folder} adds learnt tokens to the prompt ({config.peft_type.value}), which is not "
            "supported. Compute its vectors with peft, and give them as an .npz file."
        )
    weights = peft.load_peft_weights(str(folder), device="cpu")
    prefix, target = model.base_model_prefix, model.base_model
    if any(key.startswith(f"{PEFT_ROOT}{prefix}.") for key in weights):
        target = torch.nn.ModuleDict({prefix: model}) if model is model.base_model else model
    parts = tuple(f"{PEFT_ROOT}{name}." for name, _ in target.named_children())
    embeddings = _input_embeddings(model, str(folder))
    name = next(name for name, part in target.named_modules() if part is embeddings)
    for key in (f"{PEFT_ROOT}{name}.weight", f"{PEFT_ROOT}{name}.base_layer.weight"):
        if key in weights:  # The adapter may have added tokens to the vocabulary.
            model.resize_token_embeddings(len(weights[key]), mean_resizing=False)
    config.task_type = None  # Otherwise peft would look for that task's head.
    config.base_model_name_or_path = None  # Otherwise peft would warn that the base has moved.
    adapted = peft.get_peft_model(target, config)
    usable = {key: value for key, value in weights.items() if key.startswith(parts)}
    wanted = peft.get_peft_model_state_dict(adapted, save_embedding_layers=False)
    unexpected = peft.set_peft_model_state_dict(adapted, dict(usable)).unexpected_keys
    unused = (f"{PEFT_ROOT}decoder.",) if hasattr(target, "encoder") else ()
    missing = [key for key in wanted if key not in usable and not key.startswith(unused)]
    if mismatched := [*unexpected, *missing]:
        raise ModelError(
            f"{folder}: the adapter and its base model do not match in {len(mismatched)} weights, "
            f"such as {mismatched[0]}. Correct `base_model_name_or_path` in {ADAPTER}, or merge "
            "the two with peft and save the result in a new folder."
        )
    adapted.merge_and_unload()
    model.requires_grad_(True)
