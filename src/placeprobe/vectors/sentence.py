"""Vectors from a sentence embedder: the model's own output, as sentence-transformers gives it."""

import json
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from placeprobe.arrays import slices
from placeprobe.cost import Cost
from placeprobe.errors import ModelError, cannot_load, without_middle
from placeprobe.models import folders
from placeprobe.models.sizes import Sizes
from placeprobe.vectors import sentence_folders
from placeprobe.vectors.source import Batch, Encoding, Source
from placeprobe.vectors.transformer import Dtype, Transformer

#: The number of names for each call of `encode`, which sorts them by length into smaller batches.
NAMES_PER_CALL = 1024


class Sentence(Source):
    """A model of sentence-transformers or model2vec, with its own pooling, layers and prompt."""

    kind = "sentence"
    width = 1024

    dtype: Dtype = "float32"
    trust_remote_code: bool = False
    contexts: list[str] | None = Field(default=None, exclude=True)  # Each is in a path of its own.

    @property
    def own_contexts(self) -> Sequence[str]:
        return self.contexts or super().own_contexts

    def cost(self, sizes: Sizes, tokens: float) -> Cost:
        """Estimate the memory and the time to run so many tokens on the CPU."""
        return sizes.cost(Transformer(dtype=self.dtype), tokens)

    def count_parameters(self, path: str) -> int:
        """Count the parameters of all the model's modules."""
        return sum(weights.numel() for weights in self._load(Path(path)).parameters())

    def encode(
        self, path: str, names: Sequence[str], contexts: Sequence[str], pooling: str, device: str
    ) -> Generator[Encoding, None, None]:
        with self._running(path, device) as model:
            tokenizer, label = _plain_tokenizer(model), folders.display_name(path or "The model")
            per_name = _count_tokens(tokenizer, names) if tokenizer else {}
            for context in contexts:
                texts = [context.replace("{name}", name) for name in names]
                if tokenizer:
                    _refuse_long(model, tokenizer, texts, label)
                yield Encoding(
                    _batches(model, texts, label), per_name, {"device": model.device.type}
                )

    @contextmanager
    def _running(self, path: str, device: str) -> Iterator[Any]:
        """Load the model onto one device, which is reserved for as long as the block lasts."""
        import torch

        from placeprobe.models.devices import reserve_devices

        model = self._load(Path(path))
        weights = sum(tensor.nbytes for tensor in model.parameters())
        with reserve_devices(device, weights + Sizes().batch("cuda", self.dtype)) as devices:
            try:
                yield model.to(devices[0])
            except torch.OutOfMemoryError:
                raise ModelError(
                    "The model does not fit in one GPU's free memory. Set `dtype: bfloat16` in its "
                    "entry, stop other programs that use the GPU, or set `device: cpu`."
                ) from None
            finally:  # The next job may take the GPU while this process still lives.
                model.to("meta")

    def _load(self, folder: Path) -> Any:
        """Load the model from its folder into main memory, without using the network."""
        import torch
        from sentence_transformers import SentenceTransformer
        from sentence_transformers.sentence_transformer.modules import Normalize, StaticEmbedding

        from placeprobe.models.loading import Checkpoint

        # sentence-transformers would fill in missing weights at random, which `body` refuses.
        for path in sentence_folders.transformer_folders(folder):
            Checkpoint(str(path), self.trust_remote_code).body(self.dtype)
        dtype, options = getattr(torch, self.dtype), {"device": "cpu", "local_files_only": True}
        try:
            with torch.random.fork_rng(devices=[]):
                if sentence_folders.modules(folder):
                    options |= {"trust_remote_code": self.trust_remote_code}
                    loading = {"dtype": dtype, "use_kernels": False}  # Kernels come from the hub.
                    model = SentenceTransformer(str(folder), model_kwargs=loading, **options)
                else:
                    ending = [Normalize()] if folders.settings(folder).get("normalize") else []
                    static = StaticEmbedding.load(str(folder), local_files_only=True)
                    model = SentenceTransformer(modules=[static, *ending], **options)
        except Exception as error:  # Each file format's library has exceptions of its own.
            raise cannot_load(folders.display_name(folder), error) from error
        # A transformer is loaded in `dtype`, but the vectors of a static model are kept as saved.
        return model.to(dtype) if model.transformers_model is None else model


class SentenceInMemory(Sentence):
    """A SentenceTransformer that the user passed to the library as a Python object."""

    model: Any

    @contextmanager
    def _running(self, path: str, device: str) -> Iterator[Any]:
        """Yield the model on its own device, and then restore its modes and its tokenizer."""
        import torch

        model, tokenizer = self.model, _backend(self.model)
        if device not in ("auto", model.device.type):
            raise ModelError(
                f"device: a model in memory runs where it is, on {model.device}. "
                "Move it with `.to()` first, or leave out `device`."
            )
        modes = {module: module.training for module in model.modules()}
        limits = {key: getattr(tokenizer, key) for key in ("padding", "truncation") if tokenizer}
        gpus = {weights.device for weights in model.parameters() if weights.is_cuda}
        try:
            with torch.random.fork_rng(gpus), torch.autocast(model.device.type, enabled=False):
                yield model
        finally:
            for module, was_training in modes.items():  # A module comes before those inside it.
                module.train(was_training)
            for key, saved in limits.items():
                getattr(tokenizer, f"enable_{key}" if saved else f"no_{key}")(**saved or {})


def _batches(model: Any, texts: list[str], label: str) -> Iterator[Batch]:
    """Yield the model's output for the texts, as the vectors of a single layer."""
    for part in slices(len(texts), NAMES_PER_CALL):
        vectors = np.asarray(model.encode(texts[part], show_progress_bar=False), np.float32)
        if (broken := ~np.isfinite(vectors).all(axis=1)).any():
            raise ModelError(
                f"{label} gives {texts[part][broken.argmax()]!r} a vector that is not finite. "
                "Run it in float32, or check that its weights are not damaged."
            )
        yield range(len(texts))[part], vectors[None]


def _backend(model: Any) -> Any:
    """Return the model's tokenizer of the `tokenizers` library, or None if it uses another."""
    from tokenizers import Tokenizer

    tokenizer = getattr(model, "tokenizer", None)
    backend = getattr(tokenizer, "backend_tokenizer", tokenizer)
    return backend if isinstance(backend, Tokenizer) else None


def _plain_tokenizer(model: Any) -> Any:
    """Return a copy of `_backend(model)` that neither pads nor truncates, for counting tokens."""
    if not (backend := _backend(model)):
        return None
    tokenizer = backend.from_str(backend.to_str())
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def _count_tokens(tokenizer: Any, names: Sequence[str]) -> dict[str, list[int]]:
    """Return the number of tokens of each name alone, and whether one of them is unknown."""
    vocabulary = json.loads(tokenizer.to_str())["model"]
    unknown = vocabulary.get("unk_id", tokenizer.token_to_id(vocabulary.get("unk_token") or ""))
    rows = [each.ids for each in tokenizer.encode_batch(list(names), add_special_tokens=False)]
    return {"tokens": list(map(len, rows)), "unknown": [int(unknown in ids) for ids in rows]}


def _refuse_long(model: Any, tokenizer: Any, texts: list[str], label: str) -> None:
    """Refuse a text that sentence-transformers would cut short, which could drop the name."""
    limit, prompt = model.max_seq_length, model.prompts.get(model.default_prompt_name) or ""
    for text, tokens in zip(
        texts, tokenizer.encode_batch([prompt + t for t in texts]), strict=True
    ):
        if limit and len(tokens) > limit:
            shown = without_middle(text)
            raise ModelError(
                f"{label} takes at most {limit} tokens, but {shown!r} has {len(tokens)}. Shorten "
                "the context, or the name."
            )
