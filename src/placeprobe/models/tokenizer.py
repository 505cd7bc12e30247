"""Load a checkpoint's tokenizer so that it reads text as it did in training."""

from pathlib import Path
from typing import Any

import transformers

from placeprobe.errors import ModelError
from placeprobe.files import PathLike
from placeprobe.models.folders import has_tokenizer


def load_tokenizer(path: Path, base: Path, trust_remote_code: bool) -> Any:
    """Load the tokenizer in `path` or, for an adapter that has none, the one in `base`."""
    folder = path if has_tokenizer(path) else base
    tokenizer = transformers.AutoTokenizer.from_pretrained(
        folder, trust_remote_code=trust_remote_code
    )
    prepare_tokenizer(tokenizer, path)
    return tokenizer


def prepare_tokenizer(tokenizer: Any, path: PathLike) -> None:
    """Turn off BPE dropout, which splits words at random, and refuse an empty vocabulary."""
    if tokenizer.is_fast and getattr(tokenizer.backend_tokenizer.model, "dropout", 0):
        tokenizer.backend_tokenizer.model.dropout = None
    if len(tokenizer) <= len(tokenizer.added_tokens_decoder) + 1:
        raise ModelError(f"{path} has no tokenizer. Save it there with `save_pretrained`.")
