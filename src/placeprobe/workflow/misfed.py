"""Find the texts of a model that earlier releases turned into the wrong tokens.

The pieces that were made from such texts get new paths, and the model's other pieces keep theirs.
A model's "verdict" is the set of the kinds of text that were affected.

A local model is judged by its files at every run. The files of a hub model, or of an adapter's base
on the hub, are unknown when the first run is planned. Such a model is therefore judged only if an
earlier release fetched it. Its verdict is then stored, because the paths must stay as they are when
the model is fetched again or leaves the hub's cache.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from placeprobe.errors import ModelError
from placeprobe.files import STATE, read_json, write_json
from placeprobe.models import folders
from placeprobe.models.chat import around_question, as_chat
from placeprobe.models.fetch import cached_folder
from placeprobe.models.lower_case import wants_lower_case
from placeprobe.models.start import GLM_START, TURN_MARKS, Start
from placeprobe.pieces.inputs import FED_AS_TRAINED, Fetch, Texts
from placeprobe.pieces.recipe import PIECES, Recipe

VERDICTS = Path(PIECES, "misfed")
#: transformers corrects the tokenizers of these model types, unless version 5 or later saved them.
MISTRALS = ("mistral", "mistral3", "voxtral", "ministral", "pixtral")


def with_misfed_texts(model: Fetch, record: dict[str, Any] | None) -> Fetch:
    """Return the recipe with its `misfed` texts. `record` is its stored record, if it has one."""
    if model.origin.kind != "transformer":
        return model
    stored = {Texts(name) for name in read_json(_verdict(model))} if _is_judged(model) else None
    is_old = stored is None and record is not None and FED_AS_TRAINED not in record
    found = stored or set()
    is_all_local = model.origin.local and not model.has_hub_base()
    with suppress(ModelError):  # The model's jobs will report what is wrong with it.
        if (is_old or is_all_local) and (places := _folders(model, record or {})):
            found = (found & {Texts.REPLIES}) | _judge_files(*places)
            if is_old and model.origin.chat_template and _replies_differ(model, *places):
                found.add(Texts.REPLIES)
    return replace(model, misfed=frozenset(found))


def store_verdicts(recipes: Iterable[Recipe]) -> None:
    """Store the verdict on each of these recipes that is a model with misfed texts."""
    for model in recipes:
        if isinstance(model, Fetch) and model.misfed and not _is_judged(model):
            write_json(_verdict(model), sorted(model.misfed))


def _verdict(model: Fetch) -> Path:
    return VERDICTS / f"{model.digest}.json"


def _is_judged(model: Fetch) -> bool:
    """Tell whether a readable verdict is stored. A damaged one is worked out again."""
    with suppress(OSError, ValueError, TypeError):
        return set(read_json(_verdict(model))) <= set(Texts)
    return False


def _folders(model: Fetch, record: dict[str, Any]) -> tuple[Path, Path] | None:
    """Return the model's folder and that of its full weights, if both are on this machine."""
    if not (folder := model.folder_of(record)):
        return None
    if hub_base := folders.hub_base(folder):
        revision = record.get("base_revision") or model.origin.base_revision
        base = cached_folder(hub_base, revision)
        return (folder, base) if base else None
    return folder, Path(folders.base_name(folder) or folder)


def _judge_files(folder: Path, base: Path) -> set[Texts]:
    """Return the kinds of text whose tokens have changed, without loading the tokenizer."""
    own = folder if folders.has_tokenizer(folder) else base
    core = folders.settings(own, "tokenizer.json")
    if _is_newly_lowered(folder, base, core) or _has_wrong_pattern(own, core):
        return set(Texts)
    before, after = _added_around(core.get("post_processor") or {})
    config = folders.settings(base)
    is_causal = any(word in str(config.get("architectures")) for word in ("Causal", "LMHead"))
    if config.get("is_encoder_decoder") or (before and after and not is_causal):
        return set()  # An encoder has always been given just what its tokenizer adds.
    start = _start(own, base, core, before)
    is_glm = set(GLM_START) <= set(start.special.values())
    has_start = is_glm or (start.bos and start.bos not in TURN_MARKS)
    may_omit = has_start and not start.added and config.get("model_type") != "gpt_oss"
    is_unknown = may_omit and not start.template and _may_have_template_on_hub(own, start)
    found = {Texts.CONTEXTS} if start.omitted or is_unknown else set()
    earlier = tuple(filter(None, [start.bos or start.eos]))
    # A tokenizer in custom code may add tokens that no file lists.
    is_custom = not core and "auto_map" in folders.settings(own, "tokenizer_config.json")
    if start.tokens != earlier or is_custom or (is_unknown and is_glm):
        found |= {Texts.STATEMENTS} if start.added else {Texts.STATEMENTS, Texts.NAME_FIRST}
    return found


def _may_have_template_on_hub(own: Path, start: Start) -> bool:
    """Tell whether a hub model may have a chat template that an earlier release did not download.

    If the cache has no list of the model's files, assume so if its start and end tokens differ.
    """
    from huggingface_hub import errors, get_cached_repo_tree

    if (name := folders.display_name(own)) == str(own):
        return False
    try:
        files = get_cached_repo_tree(name, revision=own.name, cache_dir=own.parents[2])
    except errors.CachedRepoTreeNotFoundError:
        return start.bos != start.eos
    return any(file.path == folders.CHAT_TEMPLATE for file in files)


def _start(own: Path, base: Path, core: dict[str, Any], added: list[str]) -> Start:
    """Read from the files what `Start.of` reads from the loaded tokenizer and config."""
    keys = folders.settings(own, "special_tokens_map.json")
    keys |= folders.settings(own, "tokenizer_config.json")
    special = {int(n): each["content"] for n, each in keys.get("added_tokens_decoder", {}).items()}
    special |= {each["id"]: each["content"] for each in core.get("added_tokens", [])}
    config = folders.text_settings(base)

    def spelt(key: str) -> str | None:
        token = keys.get(key)
        return token["content"] if isinstance(token, dict) else token

    bos, eos = spelt("bos_token"), spelt("eos_token")
    if not {"bos_token", "eos_token"} & keys.keys():  # GPT-2's files leave both to its class.
        bos = eos = special.get(config.get("bos_token_id", -1))
    if not core and bos and keys.get("add_bos_token"):
        added = [bos]
    return Start(tuple(added), bos, eos, folders.chat_template(own), config, special)


def _added_around(processor: dict[str, Any]) -> tuple[list[str], list[str]]:
    """List the tokens that a post-processor of tokenizer.json puts before and after a text."""
    if "cls" in processor:
        return processor["cls"][:1], processor["sep"][:1]
    if "single" in processor:
        names = [part.get("SpecialToken", {}).get("id") for part in processor["single"]]
        return names[: names.index(None)], names[names.index(None) + 1 :]
    return next(filter(any, map(_added_around, processor.get("processors", []))), ([], []))


def _is_newly_lowered(folder: Path, base: Path, core: dict[str, Any]) -> bool:
    """Tell whether a sentence embedder asks for lower case, and its tokenizer keeps capitals."""
    if not wants_lower_case(folder, base):
        return False
    steps = _steps(core.get("normalizer") or {})
    return not any(step.get("lowercase") or step.get("type") == "Lowercase" for step in steps)


def _has_wrong_pattern(own: Path, core: dict[str, Any]) -> bool:
    """Tell whether transformers replaces the pattern with which this tokenizer splits words."""
    config = folders.settings(own)
    is_mistral = config.get("model_type") in MISTRALS
    is_early = str(config.get("transformers_version") or "4").startswith("4")
    is_large = len(core.get("model", {}).get("vocab", ())) > 100_000
    is_decided = "fix_mistral_regex" in folders.settings(own, "tokenizer_config.json")
    is_right = "{Lu}" in str(core.get("pre_tokenizer"))  # Only the right pattern looks at case.
    return is_mistral and is_early and is_large and not (is_decided or is_right)


def _steps(normalizer: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield a normalizer of tokenizer.json and, if it is a sequence, all those inside it."""
    yield normalizer
    for inner in normalizer.get("normalizers", []):
        yield from _steps(inner)


def _replies_differ(model: Fetch, folder: Path, base: Path) -> bool:
    """Tell whether the text before a finished reply differs from the generation prompt."""
    saved = STATE / "misfed" / f"{model.digest}.json"  # The answer takes seconds to find.
    with suppress(OSError, ValueError):
        return bool(read_json(saved))
    from placeprobe.models.tokenizer import load_tokenizer

    try:
        tokenizer = load_tokenizer(folder, base, model.origin.trust_remote_code)
        answer = "{name}".join(around_question(tokenizer)) != as_chat(tokenizer, "{name}")
    except Exception:  # The stored answers cannot be confirmed, and the job will report the cause.
        return True
    with suppress(OSError):
        write_json(saved, answer)
    return answer
