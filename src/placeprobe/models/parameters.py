"""Count a checkpoint's parameters without reading its weights."""

import logging
import math
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

from placeprobe.checksums import digest
from placeprobe.files import STATE, read_json, write_json
from placeprobe.models import folders

log = logging.getLogger(__name__)


def count_in_headers(files: list[Path]) -> int | None:
    """Count the numbers that safetensors files hold. Return None if any file is of another kind.

    A damaged file also gives None, because the job that loads the model reports it.
    """
    from safetensors import SafetensorError, safe_open

    count = 0
    try:
        for path in files:
            with safe_open(path, "numpy") as file:
                names = file.keys()
                count += sum(math.prod(file.get_slice(name).get_shape()) for name in names)
    except (SafetensorError, OSError):
        return None
    return count


def count_from_config(folder: Path) -> int | None:
    """Count the parameters that config.json describes, or return None if that needs custom code.

    Importing torch takes seconds, so a workflow's folder keeps the count for each config.
    """
    saved = STATE / "parameters" / f"{digest(folders.settings(folder))}.json"
    with suppress(OSError, ValueError):
        count: int | None = read_json(saved)
        return count
    import transformers

    try:
        with warnings.catch_warnings(action="ignore"):
            config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
            count = count_on_meta_device(config, "AutoModel", trust_remote_code=False)
    except Exception as error:  # Each architecture refuses a config in its own way.
        log.info("The size of %s is estimated, as it cannot be built: %s", folder, error)
        count = None
    if STATE.parent.is_dir():  # A call from Python leaves no files in the working directory.
        with suppress(OSError):
            write_json(saved, count)
    return count


def count_on_meta_device(config: Any, auto_class: str, trust_remote_code: bool) -> int:
    """Build the model without memory for its weights, and count them. Tied weights count once.

    The model is of the class that was saved or, if transformers lacks that, of `auto_class`.
    """
    import torch
    import transformers

    saved = getattr(transformers, (config.architectures or [""])[0], None)
    with torch.device("meta"):
        if saved and saved.config_class is type(config):
            return int(saved(config).num_parameters())
        build = getattr(transformers, auto_class).from_config
        return int(build(config, trust_remote_code=trust_remote_code).num_parameters())
