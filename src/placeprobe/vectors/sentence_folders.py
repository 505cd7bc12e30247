"""Inspect and check the folder of a sentence embedder without loading the model.

sentence-transformers saves a model as a chain of modules, such as a transformer, its pooling and a
dense layer. The file modules.json lists them, each with its class and its folder.
"""

from contextlib import suppress
from pathlib import Path

from placeprobe.checksums import checksum, digest
from placeprobe.errors import ModelError, reason
from placeprobe.files import read_json
from placeprobe.models import folders
from placeprobe.models.folders import ADAPTER, CHAT_TEMPLATE, SMALL_FILES, WEIGHTS, display_name

MODULES, PROMPTS = "modules.json", "config_sentence_transformers.json"
#: A router gives queries and documents their own modules, and lists those in this file.
ROUTER = "router_config.json"
#: Patterns for the files of a module, apart from its weights and its code.
MODULE_FILES = [*SMALL_FILES, CHAT_TEMPLATE]
#: The names under which model2vec and sentence-transformers save the vectors of the tokens.
STATIC_MATRICES = {"embeddings", "embedding.weight"}
SAVE_AGAIN = "Save the model again with `SentenceTransformer.save`, or download all of its files."


def modules(folder: Path) -> list[tuple[str, Path]]:
    """Return the class and the folder of each module, including those inside a router."""
    if not (folder / MODULES).is_file():
        return []
    try:
        found = [(str(each["type"]), folder / each["path"]) for each in read_json(folder / MODULES)]
    except (ValueError, TypeError, KeyError) as error:
        raise ModelError(f"{folder / MODULES} is damaged ({reason(error)}). {SAVE_AGAIN}") from None
    for kind, path in found:  # The loop also reaches the modules that it appends.
        if ".." in path.parts[len(folder.parts) :] or not path.is_relative_to(folder):
            raise ModelError(f"{folder / MODULES} names {path}, outside the model. {SAVE_AGAIN}")
        if class_name(kind) in ("Router", "Asym"):
            routes = (folders.settings(path, ROUTER) or folders.settings(path)).get("types", {})
            found += [(str(of), path / name) for name, of in routes.items() if path / name != path]
    return found


def module_folders(folder: Path) -> list[Path]:
    """Return the model's own folder, and then the other folders that its modules are in."""
    return list(dict.fromkeys([folder, *(path for _, path in modules(folder))]))


def class_name(kind: str) -> str:
    """Return the last part of a module's class, which is the same in every release."""
    return kind.rpartition(".")[2]


def is_static(folder: Path) -> bool:
    """Return whether the folder holds a vector for each token, and no transformer."""
    with suppress(ModelError):  # Fetching the model reports a damaged file.
        if names := {class_name(kind) for kind, _ in modules(folder)}:
            return "StaticEmbedding" in names and "Transformer" not in names
        model_type = folders.settings(folder).get("model_type")
        return model_type == "model2vec" or (not model_type and _has_static_matrix(folder))
    return False


def _has_static_matrix(folder: Path) -> bool:
    """Tell from the names of the weights whether a folder without a config is static."""
    from safetensors import SafetensorError, safe_open

    with suppress(OSError, SafetensorError), safe_open(folder / "model.safetensors", "np") as file:
        return set(file.keys()) - {"mapping", "weights"} in ({name} for name in STATIC_MATRICES)
    return False


def embedder_files(folder: Path) -> list[Path]:
    """Return every file that can affect the model's output."""
    patterns = [*MODULE_FILES, *WEIGHTS, "*.py"]
    found = {file for path in module_folders(folder) for p in patterns for file in path.glob(p)}
    return sorted(file for file in found if file.is_file() and file.name != "trainer_state.json")


def embedder_digest(folder: Path) -> str:
    """Digest the model's files by their paths in its folder, as modules share the same names."""
    return digest({f.relative_to(folder).as_posix(): checksum(f) for f in embedder_files(folder)})


def custom_modules(folder: Path) -> list[str]:
    """Return the classes of modules and activations that only the model's own code can supply."""
    listed = modules(folder)
    dense = (folders.settings(path) for kind, path in listed if class_name(kind) == "Dense")
    activations = (str(config.get("activation_function", "torch.")) for config in dense)
    own = [kind for kind, _ in listed if not kind.startswith("sentence_transformers.")]
    return own + [name for name in activations if not name.startswith("torch.")]


def transformer_folders(folder: Path) -> list[Path]:
    """Return the folder of each module that is a checkpoint of the transformers library."""
    return [path for kind, path in modules(folder) if class_name(kind) == "Transformer"]


def output_width(folder: Path) -> int | None:
    """Return the width that the last module to state one gives, as an estimate of the output's."""
    keys = ("out_features", "embedding_dimension", "word_embedding_dimension", "hidden_dim")
    configs = map(folders.settings, reversed(module_folders(folder)))
    return next((config[key] for config in configs for key in keys if key in config), None)


def check_embedder(folder: Path) -> None:
    """Raise a ModelError if the folder does not hold a whole sentence embedder."""
    name, listed = display_name(folder), modules(folder)
    is_bare = (folder / "tokenizer.json").is_file() and not folders.settings(folder)
    if not listed and not (is_bare or is_static(folder)):
        raise ModelError(
            f"{name} has no {MODULES}, so it does not say how its tokens are pooled into one "
            "vector. Give a folder that `SentenceTransformer.save` wrote, or remove "
            "`kind: sentence` to read a transformer layer by layer."
        )
    saved_as = folders.settings(folder, PROMPTS).get("model_type", "SentenceTransformer")
    if saved_as != "SentenceTransformer":
        raise ModelError(
            f"{name} is a {saved_as}, which does not give one dense vector for a text. Remove "
            "`kind: sentence` to read its transformer layer by layer."
        )
    for kind, path in listed or [("StaticEmbedding", folder)]:
        if (path / ADAPTER).is_file():
            raise ModelError(
                f"{name} is an adapter, which cannot be read as a sentence embedder. Merge it into "
                "its base model and save the result, or remove `kind: sentence`."
            )
        if class_name(kind) == "Transformer" and path.is_dir():
            folders.check_checkpoint(path)
        if lacking := _lacking(class_name(kind), path):
            where = (path / lacking).relative_to(folder)
            raise ModelError(f"{name} has no {where}. {SAVE_AGAIN}")


def _lacking(module: str, path: Path) -> str | None:
    """Return a file that the module needs and that its folder lacks."""
    if module in ("Transformer", "Pooling", "Dense") and not (path / "config.json").is_file():
        return "config.json"
    if module in ("StaticEmbedding", "Dense") and not folders.weight_files(path):
        return "model.safetensors"
    if module == "StaticEmbedding" and not (path / "tokenizer.json").is_file():
        return "tokenizer.json"
    return None
