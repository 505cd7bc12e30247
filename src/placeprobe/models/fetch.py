"""Getting a model's files onto this machine, and checking them before any heavy work."""

import glob
import socket
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from placeprobe.errors import ModelError, reason
from placeprobe.files import read_json

SMALL_FILES = ["*.json", "*.txt", "*.model", "*.tiktoken", "*.spm"]
CHAT_TEMPLATE = "chat_template.jinja"
#: In order of preference. Hub repositories often hold both, and more formats besides.
WEIGHTS = ["model*.safetensors", "pytorch_model*.bin"]


@dataclass(frozen=True)
class Origin:
    """Where a model's files come from."""

    kind: str
    source: str  # a path, a hub id or a name in gensim's downloader
    local: bool
    revision: str | None = None
    trust_remote_code: bool = False
    chat_template: Literal[True] | None = None  # Only then does that file count.


@dataclass(frozen=True)
class Files:
    """A model on this machine."""

    path: str
    megabytes: int  # in memory
    revision: str | None = None  # the one that was found
    layers: int | None = None


def fetch(origin: Origin) -> Files:
    source, local = origin.source, origin.local
    if local and not Path(source).exists():
        raise ModelError(f"{source}: no such file or folder. Relative paths start at {Path.cwd()}.")
    if origin.kind != "transformer":
        path = source if local else _from_gensim(source)
        size = sum(file.stat().st_size for file in model_files(Path(path)))
        return Files(path, 2 * size // 10**6)
    folder = Path(source) if local else _from_hub(origin)
    _check_folder(folder)
    if origin.chat_template and not _has_chat_template(folder):
        raise ModelError(f"{source} has no chat template. Drop its `chat_template`.")
    revision = None if local else folder.name
    return Files(str(folder), _float32_megabytes(folder), revision, count_states(folder))


def model_files(path: Path) -> list[Path]:
    """The files that make a local model. A trainer's state beside them does not count."""
    if path.is_dir():
        patterns = [*SMALL_FILES, *WEIGHTS, "*.py"]
        found = {file for pattern in patterns for file in path.glob(pattern) if file.is_file()}
        return sorted(file for file in found if file.name != "trainer_state.json")
    # gensim keeps large arrays beside the file that it saves.
    return [path, *sorted(path.parent.glob(f"{glob.escape(path.name)}.*.np[yz]"))]


def may_be_recurrent(origin: Origin) -> bool:
    """Whether it is called a Mamba or the like, as far as can be told without the network."""
    config = Path(origin.source, "config.json")
    name = str(_read_config(config).get("model_type")) if config.is_file() else origin.source
    return any(word in name.lower() for word in ("mamba", "rwkv", "xlstm"))


def count_states(folder: Path) -> int | None:
    """The number of hidden states, where config.json has one of the usual keys."""
    config = _read_config(folder / "config.json")
    for key in ("encoder_layers", "num_hidden_layers", "n_layer", "n_layers", "num_layers"):
        if isinstance(config.get(key), int):
            return config[key] + 1
    return None


def _float32_megabytes(folder: Path) -> int:
    config = _read_config(folder / "config.json")
    halved = "16" in str(config.get("dtype") or config.get("torch_dtype"))
    files = next(filter(None, (list(folder.glob(pattern)) for pattern in WEIGHTS)))
    return sum(file.stat().st_size for file in files) * (1 + halved) // 10**6


def _from_hub(origin: Origin) -> Path:
    from huggingface_hub import snapshot_download

    source, revision, wanted = origin.source, origin.revision, list(SMALL_FILES)
    if origin.trust_remote_code:
        wanted.append("*.py")
    if origin.chat_template:
        wanted.append(CHAT_TEMPLATE)
    for weights in WEIGHTS:
        try:
            folder = snapshot_download(
                source, revision=revision, allow_patterns=[*wanted, weights], ignore_patterns="*/*"
            )
        except Exception as error:  # The hub's, the HTTP client's or the disk's.
            raise ModelError(
                f"{source!r} is not a folder here, and could not be fetched from the Hugging Face "
                f"hub{f' at revision {revision}' if revision else ''}: {reason(error)}. Check the "
                "name and the network (a gated model needs `hf auth login`), then run again."
            ) from error
        if any(Path(folder).glob(weights)):
            break
    return Path(folder)


def _from_gensim(name: str) -> str:
    from gensim import downloader

    timeout = socket.getdefaulttimeout()
    socket.setdefaulttimeout(60)  # gensim sets none, and would wait for ever behind a firewall.
    try:
        return str(downloader.load(name, return_path=True))
    except Exception as error:  # A wrong checksum is a bare Exception.
        raise ModelError(
            f"gensim could not download {name!r}: {reason(error)}. Check the name and the network, "
            "or give a copy of the file as the model's `source`."
        ) from error
    finally:
        socket.setdefaulttimeout(timeout)


def _check_folder(folder: Path) -> None:
    missing = [] if (folder / "config.json").is_file() else ["config.json"]
    if not any(any(folder.glob(pattern)) for pattern in WEIGHTS):
        missing.append("weights")
    elif index := next(iter(sorted(folder.glob("*.index.json"))), None):
        shards = set(_read_config(index).get("weight_map", {}).values())
        missing += sorted(shard for shard in shards if not (folder / shard).is_file())
    if missing:
        raise ModelError(
            f"{folder} has no {' and no '.join(missing)}. It must hold a model and its tokenizer, "
            "as `save_pretrained` writes them."
        )


def _has_chat_template(folder: Path) -> bool:
    settings = folder / "tokenizer_config.json"
    is_inside = settings.is_file() and bool(_read_config(settings).get("chat_template"))
    return is_inside or (folder / CHAT_TEMPLATE).is_file()


def _read_config(path: Path) -> dict[str, Any]:
    try:
        return dict(read_json(path))
    except (ValueError, TypeError) as error:
        raise ModelError(f"{path} is damaged ({reason(error)}). Save it again.") from None
