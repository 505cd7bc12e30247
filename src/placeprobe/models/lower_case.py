"""Apply the `do_lower_case` setting of a sentence-transformers folder to its tokenizer."""

from pathlib import Path
from typing import Any

from placeprobe.errors import ModelError
from placeprobe.models.folders import display_name, settings


def wants_lower_case(folder: Path, base: Path) -> bool:
    """Tell whether sentence-transformers' config in the folder, or else in `base`, asks for it."""
    files = (file for each in (folder, base) for file in each.glob("sentence_*_config.json"))
    file = next(files, None)
    return bool(file and settings(file.parent, file.name).get("do_lower_case"))


def lower_case_first(tokenizer: Any) -> None:
    """Make the tokenizer lower-case every text. Its offsets still refer to the original text."""
    from tokenizers import normalizers

    if tokenizer.is_fast:
        core = tokenizer.backend_tokenizer
        others = [] if core.normalizer is None else [core.normalizer]
        core.normalizer = normalizers.Sequence([normalizers.Lowercase(), *others])
    elif tokenizer.tokenize("A") != tokenizer.tokenize("a"):
        raise ModelError(
            f"{display_name(tokenizer.name_or_path)} sets `do_lower_case`, which cannot be applied "
            "to a tokenizer without a tokenizer.json. Set `kind: sentence` in its entry."
        )
