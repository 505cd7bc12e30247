"""Inspect and check the files of a checkpoint without loading the model."""

import glob
import re
from pathlib import Path
from typing import Any

from placeprobe.errors import ModelError, reason
from placeprobe.files import read_json

#: Patterns for the files of the config and the tokenizer.
SMALL_FILES = ["*.json", "*.txt", "*.model", "*.tiktoken", "*.spm", "*.codes"]
CHAT_TEMPLATE = "chat_template.jinja"
#: Patterns for the weights, in order of preference. Hub repositories often hold several formats.
WEIGHTS = ["model*.safetensors", "pytorch_model*.bin"]
ADAPTER = "adapter_config.json"
ADAPTER_WEIGHTS = ["adapter_model.safetensors", "adapter_model.bin"]
#: The kinds of quantisation that are undone on loading. To run as they are stored, they would need
#: kernels from the hub, and would give other numbers on a GPU than on the CPU.
DEQUANTISED = ("mxfp4", "fp8")


def display_name(folder: Path | str) -> str:
    """Return the hub id of a folder in the hub's cache, and the path of any other folder."""
    found = re.search(r"models--([^/]+)/snapshots", str(folder))
    return found[1].replace("--", "/") if found else str(folder)


def model_files(path: Path) -> list[Path]:
    """Return the files of a local model, and of an adapter's base, without any trainer's state."""
    if not path.is_dir():  # gensim keeps large arrays beside the file that it saves.
        return [path, *sorted(path.parent.glob(f"{glob.escape(path.name)}.*.np[yz]"))]
    patterns = [*SMALL_FILES, *WEIGHTS, *ADAPTER_WEIGHTS, "*.py"]
    base = base_name(path)
    return (_files_matching(Path(base), patterns) if base else []) + _files_matching(path, patterns)


def shadowed_base_files(folder: Path, chat_template: bool) -> list[Path]:
    """Return the files that are loaded from an adapter's local base model.

    `model_files` lists these too, but its callers key files by name, so a file of the adapter can
    hide the base's file of the same name.
    """
    if not (base := base_name(folder)):
        return []
    patterns = ["config.json", "*.index.json", *WEIGHTS, "*.py"]
    if not has_tokenizer(folder):
        patterns += [*SMALL_FILES, *([CHAT_TEMPLATE] if chat_template else [])]
    return _files_matching(Path(base), patterns)


def _files_matching(folder: Path, patterns: list[str]) -> list[Path]:
    found = {file for each in patterns for file in folder.glob(each) if file.is_file()}
    return sorted(file for file in found if file.name != "trainer_state.json")


def has_tokenizer(folder: Path) -> bool:
    """Return whether the folder has a tokenizer. An adapter without one uses its base's."""
    return any(folder.glob("tokenizer*"))


def hub_base(folder: Path) -> str | None:
    """Return the hub id of an adapter's base model, or None if it has no base on the hub."""
    name = base_name(folder)
    return name if name and not Path(name).is_dir() and not is_path(name) else None


def weight_files(folder: Path) -> list[Path]:
    """Return the folder's files of weights, in the first format of `WEIGHTS` that it has."""
    return next(filter(None, (sorted(folder.glob(pattern)) for pattern in WEIGHTS)), [])


def missing_shards(folder: Path) -> list[str]:
    """Return the files of weights that the checkpoint's index names, and that are not there."""
    if not (weights := weight_files(folder)):
        return []
    whole = "model.safetensors" if weights[0].suffix == ".safetensors" else "pytorch_model.bin"
    if (folder / whole).is_file():
        return []
    shards = set(settings(folder, f"{whole}.index.json").get("weight_map", {}).values())
    return sorted(shard for shard in shards if not (folder / shard).is_file())


def has_all_weights(folder: Path) -> bool:
    """Return whether the folder has weights, and lacks none of their shards."""
    return bool(weight_files(folder)) and not missing_shards(folder)


def base_name(folder: Path) -> str | None:
    """Return the path or hub id of an adapter's base model, or None if it names no other folder.

    Weights in the adapter's own folder may have the adapter merged in already. They therefore
    serve as its base only if it names no other.
    """
    name = settings(folder, ADAPTER).get("base_model_name_or_path")
    if not name or Path(name).resolve() == folder.resolve():
        return None
    return str(name)


def is_path(name: str) -> bool:
    """Return whether the name can only be a path, because no hub id has its form."""
    return name.startswith(("/", ".")) or name.count("/") > 1


def settings(folder: Path, name: str = "config.json") -> dict[str, Any]:
    """Return the content of a JSON file in the folder, or an empty dict if the file is absent."""
    try:
        return dict(read_json(folder / name)) if (folder / name).is_file() else {}
    except (ValueError, TypeError) as error:
        raise ModelError(f"{folder / name} is damaged ({reason(error)}). Save it again.") from None


def text_settings(folder: Path) -> dict[str, Any]:
    """Return the model's config or, for a multimodal model, the config of its text part."""
    config = settings(folder)
    return config.get("text_config") or config


def quantisation(folder: Path) -> dict[str, Any]:
    """Return the settings with which the weights were quantised, or an empty dict if none were."""
    key = "quantization_config"
    return settings(folder).get(key) or text_settings(folder).get(key) or {}


def is_dequantised(folder: Path) -> bool:
    """Return whether the weights are stored quantised, and are converted to floats on loading."""
    return quantisation(folder).get("quant_method") in DEQUANTISED


def count_states(folder: Path) -> int | None:
    """Return the number of layers plus one for the embeddings, if config.json states it."""
    config = text_settings(folder)
    keys = ("encoder_layers", "num_hidden_layers", "n_layer", "n_layers", "num_layers")
    return next((config[key] + 1 for key in keys if isinstance(config.get(key), int)), None)


def width(folder: Path) -> int | None:
    """Return the hidden size, if config.json states it."""
    config, keys = text_settings(folder), ("hidden_size", "n_embd", "d_model", "dim")
    return next((config[key] for key in keys if key in config), None)


def narrows(folder: Path) -> bool:
    """Return whether the last hidden state is narrower than the others, as in OPT-350M."""
    config = text_settings(folder)
    return config.get("word_embed_proj_dim") not in (None, config.get("hidden_size"))


def chat_template(folder: Path) -> str:
    """Return the text of the chat template in the folder, which is empty if there is none.

    An image-text checkpoint may have it only in chat_template.json, which its processor reads.
    """
    if (folder / CHAT_TEMPLATE).is_file():
        return (folder / CHAT_TEMPLATE).read_text("utf-8", "replace")
    files = ("tokenizer_config.json", "chat_template.json")
    templates = (settings(folder, name).get("chat_template") for name in files)
    return str(next(filter(None, templates), ""))


def own_classes(folder: Path) -> list[str]:
    """Return the custom classes that `auto_map` names in the model's or tokenizer's config."""
    model = settings(folder).get("auto_map") or {}
    tokenizer = settings(folder, "tokenizer_config.json").get("auto_map")
    return [str(name) for name in (*model.values(), tokenizer) if name]


def check_checkpoint(folder: Path) -> None:
    """Raise a ModelError if the folder lacks a config or weights, or its model is unsupported."""
    weights, subfolders = weight_files(folder), sorted(folder.glob("*/"))
    missing = [] if (folder / "config.json").is_file() else ["config.json"]
    if weights:
        missing += missing_shards(folder)
        if weights[0].stat().st_size < 200 and weights[0].read_bytes().startswith(b"version "):
            raise ModelError(f"{weights[0]} is only a Git LFS pointer. Run `git lfs pull` there.")
    elif (folder / ADAPTER).is_file():
        raise ModelError(f"{folder / ADAPTER} names no base. Set its `base_model_name_or_path`.")
    elif inner := [str(f) for f in subfolders if weight_files(f) or (f / ADAPTER).exists()]:
        raise ModelError(f"{folder} has no weights of its own. Give a folder in it: {inner[-5:]}.")
    else:
        missing.append(f"weights ({' or '.join(WEIGHTS)})")
    if missing:
        raise ModelError(
            f"{display_name(folder)} has no {' and no '.join(missing)}. Give a model and its "
            "tokenizer as `save_pretrained` writes them. Other formats, such as GGUF or ONNX, "
            "cannot be read: give the model that they were converted from."
        )
    if text_settings(folder).get("altup_num_inputs", 1) > 1:
        raise ModelError(
            f"{display_name(folder)} keeps several hidden states for each token in each layer "
            "(AltUp, as in Gemma 3n), which is not supported. Compute its vectors yourself, and "
            "give them as an .npz file."
        )
