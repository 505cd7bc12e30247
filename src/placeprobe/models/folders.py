"""What a model's folder holds, as far as that shows without loading it."""

import glob
from pathlib import Path
from typing import Any

from placeprobe.errors import ModelError, reason
from placeprobe.files import read_json

SMALL_FILES = ["*.json", "*.txt", "*.model", "*.tiktoken", "*.spm", "*.codes"]
CHAT_TEMPLATE = "chat_template.jinja"
#: In order of preference. Hub repositories often hold both, and more formats besides.
WEIGHTS = ["model*.safetensors", "pytorch_model*.bin"]
ADAPTER = "adapter_config.json"
ADAPTER_WEIGHTS = ["adapter_model.safetensors", "adapter_model.bin"]


def model_files(path: Path) -> list[Path]:
    """The files that make a local model. A trainer's state beside them does not count."""
    if not path.is_dir():  # gensim keeps large arrays beside the file that it saves.
        return [path, *sorted(path.parent.glob(f"{glob.escape(path.name)}.*.np[yz]"))]
    patterns, files = [*SMALL_FILES, *WEIGHTS, *ADAPTER_WEIGHTS, "*.py"], []
    for folder in filter(None, [base_name(path), path]):
        files += _files_matching(Path(folder), patterns)
    return files


def shadowed_base_files(folder: Path, chat_template: bool) -> list[Path]:
    """Files of an adapter's local base that are loaded, and that `model_files` may not tell apart
    from the adapter's own files of the same name."""
    base = base_name(folder) if folder.is_dir() else None
    if not base:
        return []
    patterns = ["config.json", "*.index.json", *WEIGHTS, "*.py"]
    if not has_tokenizer(folder):
        patterns += [*SMALL_FILES, *([CHAT_TEMPLATE] if chat_template else [])]
    return _files_matching(Path(base), patterns)


def _files_matching(folder: Path, patterns: list[str]) -> list[Path]:
    found = {file for each in patterns for file in folder.glob(each) if file.is_file()}
    return sorted(file for file in found if file.name != "trainer_state.json")


def has_tokenizer(folder: Path) -> bool:
    """An adapter without one takes its base's."""
    return any(folder.glob("tokenizer*"))


def hub_base(folder: Path) -> str | None:
    """The id of an adapter's base, if that is on the hub."""
    name = base_name(folder)
    return name if name and not Path(name).is_dir() and not is_lost(name) else None


def weight_files(folder: Path) -> list[Path]:
    return next(filter(None, (sorted(folder.glob(pattern)) for pattern in WEIGHTS)), [])


def base_name(folder: Path) -> str | None:
    """The path or hub id of the model that an adapter changes, unless that lies beside it.

    Weights beside it may have it merged in already, so they count only if it names no other base.
    """
    name = settings(folder, ADAPTER).get("base_model_name_or_path")
    if not name or Path(name).resolve() == folder.resolve():
        return None
    return str(name)


def is_lost(name: str) -> bool:
    """Whether it is no folder, and can be no hub id."""
    return not Path(name).is_dir() and (name.startswith(("/", ".")) or name.count("/") > 1)


def settings(folder: Path, name: str = "config.json") -> dict[str, Any]:
    """Empty if there is no such file."""
    try:
        return dict(read_json(folder / name)) if (folder / name).is_file() else {}
    except (ValueError, TypeError) as error:
        raise ModelError(f"{folder / name} is damaged ({reason(error)}). Save it again.") from None


def text_settings(folder: Path) -> dict[str, Any]:
    """Of a model that also reads images or sound, those of its part for text."""
    config = settings(folder)
    return config.get("text_config") or config


def count_states(folder: Path) -> int | None:
    """The number of hidden states, where config.json has one of the usual keys."""
    config = text_settings(folder)
    for key in ("encoder_layers", "num_hidden_layers", "n_layer", "n_layers", "num_layers"):
        if isinstance(config.get(key), int):
            return config[key] + 1
    return None


def width(folder: Path) -> int | None:
    config = text_settings(folder)
    return next(
        (config[k] for k in ("hidden_size", "n_embd", "d_model", "dim") if k in config), None
    )


def narrows(folder: Path) -> bool:
    """Whether the last state is narrower than the others, as in OPT-350M."""
    config = text_settings(folder)
    return config.get("word_embed_proj_dim") not in (None, config.get("hidden_size"))


def float32_megabytes(folder: Path) -> int:
    config = settings(folder)
    halved = "16" in str(config.get("dtype") or config.get("torch_dtype"))
    return sum(file.stat().st_size for file in weight_files(folder)) * (1 + halved) // 10**6


def has_chat_template(folder: Path) -> bool:
    is_inside = settings(folder, "tokenizer_config.json").get("chat_template")
    return bool(is_inside) or (folder / CHAT_TEMPLATE).is_file()


def own_classes(folder: Path) -> list[str]:
    """Those that the model asks for in place of transformers' own."""
    model = settings(folder).get("auto_map") or {}
    tokenizer = settings(folder, "tokenizer_config.json").get("auto_map")
    return [str(name) for name in (*model.values(), tokenizer) if name]


def require_whole(folder: Path) -> None:
    weights = weight_files(folder)
    missing = [] if (folder / "config.json").is_file() else ["config.json"]
    if weights:
        index = "model.safetensors" if weights[0].suffix == ".safetensors" else "pytorch_model.bin"
        if not (folder / index).is_file():
            shards = set(settings(folder, f"{index}.index.json").get("weight_map", {}).values())
            missing += sorted(shard for shard in shards if not (folder / shard).is_file())
        if weights[0].stat().st_size < 200 and weights[0].read_bytes().startswith(b"version "):
            raise ModelError(f"{weights[0]} is only a pointer. Run `git lfs pull` there.")
    elif (folder / ADAPTER).is_file():
        raise ModelError(f"{folder / ADAPTER} names no base. Set its `base_model_name_or_path`.")
    elif inner := sorted(
        str(each) for each in folder.glob("*/") if weight_files(each) or (each / ADAPTER).exists()
    ):
        raise ModelError(f"{folder} has no weights of its own. Give a folder in it: {inner[-5:]}.")
    else:
        missing.append(f"weights ({' or '.join(WEIGHTS)})")
    if missing:
        raise ModelError(
            f"{folder} has no {' and no '.join(missing)}. It must hold a model and its tokenizer, "
            "as `save_pretrained` writes them."
        )
    if text_settings(folder).get("altup_num_inputs", 1) > 1:
        raise ModelError(
            f"{folder} keeps several states for each token in each layer (AltUp, as in Gemma 3n). "
            "Compute the vectors that you want, and give them as an .npz file."
        )
