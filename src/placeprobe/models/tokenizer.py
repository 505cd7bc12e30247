"""Load a checkpoint's tokenizer so that it reads text as it did in training."""

from functools import partial
from pathlib import Path
from typing import Any

import transformers

from placeprobe.errors import ModelError
from placeprobe.files import PathLike
from placeprobe.models.folders import chat_template, has_tokenizer
from placeprobe.models.lower_case import lower_case_first, wants_lower_case


def load_tokenizer(path: Path, base: Path, trust_remote_code: bool) -> Any:
    """Load the tokenizer in `path` or, for an adapter that has none, the one in `base`."""
    folder = path if has_tokenizer(path) else base
    load = partial(
        transformers.AutoTokenizer.from_pretrained, folder, trust_remote_code=trust_remote_code
    )
    tokenizer = load()
    if splits_words_wrongly(tokenizer):
        tokenizer = load(fix_mistral_regex=True)
    tokenizer.chat_template = tokenizer.chat_template or chat_template(folder) or None
    prepare_tokenizer(tokenizer, path)
    if wants_lower_case(path, base):
        lower_case_first(tokenizer)
    return tokenizer


def splits_words_wrongly(tokenizer: Any) -> bool:
    """Tell whether transformers found the wrong pattern that some of Mistral's tokenizers have.

    transformers marks such a tokenizer when it warns. If `fix_mistral_regex` was set explicitly,
    even to False, the tokenizer is accepted as it is.
    """
    mark = getattr(getattr(tokenizer, "backend_tokenizer", None), "fix_mistral_regex", None)
    return mark is False and "fix_mistral_regex" not in tokenizer.init_kwargs


def prepare_tokenizer(tokenizer: Any, path: PathLike) -> None:
    """Turn off BPE dropout, which splits words at random, and refuse an empty vocabulary."""
    if tokenizer.is_fast and getattr(tokenizer.backend_tokenizer.model, "dropout", 0):
        tokenizer.backend_tokenizer.model.dropout = None
    if len(tokenizer) <= len(tokenizer.added_tokens_decoder) + 1:
        raise ModelError(f"{path} has no tokenizer. Save it there with `save_pretrained`.")
