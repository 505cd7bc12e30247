"""Everything that placeprobe knows about stored format 1, which release 0.1.0 wrote.

An old piece does not record its settings. But its path ends in a digest of those settings, of its
inputs' paths and of its code. So `OldPieces` works out the digest that a recipe would have had in
that release, and takes the piece that has it. migrate.json holds the other facts about the release:
the names of its classes, the digests of its code, and one key of each kind of record.

The rest of the package comes here for three things:

- The planner calls `adopt` to find the old pieces of its recipes, and to move them.
- `Stages` calls `with_trusted_paths`, because that release misread some kinds of models.
- `prune` calls `is_piece` and `manifests` to recognise the files that the release wrote.
"""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cached_property
from itertools import chain, product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from placeprobe.checksums import digest
from placeprobe.errors import ModelError, WeightsIgnored, say
from placeprobe.files import STATE, read_json, write_json, write_parquet
from placeprobe.models import folders
from placeprobe.models.fetch import is_recurrent, may_be_recurrent
from placeprobe.pieces.code import own_code
from placeprobe.pieces.fits import Fit
from placeprobe.pieces.inputs import Fetch
from placeprobe.pieces.recipe import LOGS, PIECES, Recipe
from placeprobe.pieces.vectors import Average, Embedding, Layers
from placeprobe.probing.probes.lasso import OTHERS, Lasso
from placeprobe.probing.probes.mlp import Mlp
from placeprobe.probing.tasks.gps import InDegrees
from placeprobe.probing.tasks.population import Population
from placeprobe.settings import Part
from placeprobe.text import slug
from placeprobe.workflow.misfed import store_verdicts, with_misfed_texts

RELEASE = read_json(Path(__file__).with_suffix(".json"))
#: Lists every old piece that was ever here. An old digest covers the paths of the piece's inputs,
#: so those paths are still needed after the inputs have moved.
LEDGER = Path(PIECES, "version-1.json")
DIGEST = "[0-9a-f]{8}"
RECORD = re.compile(rf"[\w/-]+\.{DIGEST}\.json")

#: An old piece's path without its suffix.
Stem = str
#: What that release digested of a job: its settings, its input files, and its code. The code is
#: given as a key of RELEASE["code"], or as None if it was not digested.
OldJob = tuple[dict[str, Any], dict[str, Any] | None, str | None]


def adopt(recipes: Iterable[Recipe], move: bool) -> dict[str, list[Stem]]:
    """Find the recipes whose pieces are stored only in format 1, and return where, by digest.

    If `move` is true, those pieces are also carried over to their current paths, and the verdicts
    on misfed models are stored. Otherwise nothing on disk changes.
    """
    old = OldPieces()
    if move:
        store_verdicts(recipes := list(recipes))
        return old.carry_over(recipes)
    return {recipe.digest: stems for recipe in recipes if (stems := old.find(recipe))}


class OldPieces:
    """The pieces of format 1 in the working directory."""

    def __init__(self) -> None:
        records = (path.as_posix() for path in Path(PIECES).rglob("*.json"))
        present = {path.removesuffix(".json") for path in records if RECORD.fullmatch(path)}
        listed = read_json(LEDGER) if present and LEDGER.exists() else []
        self.all_stems = sorted({*present, *listed})
        self.by_digest: dict[str, list[Stem]] = defaultdict(list)
        for stem in self.all_stems:
            self.by_digest[stem[-8:]].append(stem)
        self.known_digests: dict[str, list[str]] = {}
        averages = (Path(stem) for stem in self.all_stems if stem.startswith(f"{PIECES}/averages/"))
        #: Each "MODEL/DATASET" in the old paths, which used the names from the user's config.
        self.subjects = sorted({"/".join(path.parts[-3:-1]) for path in averages})

    def carry_over(self, recipes: Iterable[Recipe]) -> dict[str, list[Stem]]:
        """Move each recipe's old piece to its current path, and return what `adopt` does.

        This can be interrupted at any point. The next call finishes the work.
        """
        moved: dict[str, list[Stem]] = {}
        for recipe in recipes:
            if stems := self.find(recipe):
                if not moved:
                    write_json(LEDGER, self.all_stems)
                if isinstance(recipe, Fit) and stems[0] not in self._stems(recipe):
                    _copy_rows(stems, recipe)
                else:
                    _move(stems[0], recipe)
                moved[recipe.digest] = stems
        if moved:
            say(f"Carried over {len(moved)} pieces from an earlier release.")
        return moved

    def find(self, recipe: Recipe) -> list[Stem]:
        """Return the old pieces that hold the recipe's result, unless it has a current one.

        That is usually one piece. But a GPU fitted the MLP in blocks of another size, so the
        permutations of such a fit may be spread over several.
        """
        if not self.all_stems or Path(recipe.path(".sha256")).exists():
            return []
        if own := self._first_readable(recipe):
            return own
        if not (isinstance(recipe, Fit) and isinstance(recipe.probe, Mlp)):
            return []
        found, wanted = [], set(recipe.permutations)
        for block in self._blocks:
            if wanted.isdisjoint(block):
                continue
            if stems := self._first_readable(replace(recipe, permutations=block)):
                found += stems
                wanted.difference_update(block)
        return [] if wanted else found

    @cached_property
    def _blocks(self) -> list[list[int]]:
        """Return every block of permutations that some old fit holds."""
        found = set()
        for stem in self.all_stems:
            if stem.startswith(f"{PIECES}/{Fit.folder}/"):
                with suppress(OSError, ValueError, KeyError, TypeError):  # It is moved or damaged.
                    permutations = read_json(f"{stem}.json")["scores"]["permutation"]
                    found.add(tuple(sorted(set(permutations))))
        return [list(block) for block in sorted(found)]

    def _first_readable(self, recipe: Recipe) -> list[Stem]:
        return [stem for stem in self._stems(recipe) if _can_be_read(stem, recipe)][:1]

    def _stems(self, recipe: Recipe) -> list[Stem]:
        """Return the recipe's old paths: one for each name that its model and dataset had."""
        return [stem for old in self._digests(recipe) for stem in self.by_digest[old]]

    def _digests(self, recipe: Recipe) -> list[str]:
        """Return the digests that the recipe may have had: one for each naming of its inputs."""
        if recipe.digest not in self.known_digests:
            jobs = self._jobs(recipe) if _gives_same_numbers(recipe) else ()
            known = (job for job in jobs if job[2] is None or job[2] in RELEASE["code"])
            self.known_digests[recipe.digest] = [_old_digest(recipe.rule, *job) for job in known]
        return self.known_digests[recipe.digest]

    def _jobs(self, recipe: Any) -> Iterator[OldJob]:
        """Yield each job that may have made the recipe's piece. A rule added later yields none."""
        match rule := recipe.rule:
            case "places":
                yield {"fingerprint": recipe.fingerprint}, None, None
            case "fetch" | "try_fetch":
                if self._has_right_vectors(recipe) and (settings := version1_settings(recipe)):
                    yield settings, None, None
            case "embed" if not recipe.kept:
                yield from self._embedding_jobs(recipe)
            case "average":
                for arrays in self._shards(recipe.states):
                    facts = [[path.removesuffix("npy") + "json" for path in row] for row in arrays]
                    settings = {"arrays": arrays, "facts": facts, "layers": recipe.layers}
                    yield settings, {"arrays": [*chain(*arrays)], "facts": [*chain(*facts)]}, rule
            case "probe" | "geometry" | "similarity":
                yield from self._analysis_jobs(recipe)
            case "nplm_train":
                settings = {"experiment": recipe.experiment.model_dump(), "texts": recipe.texts}
                yield settings, None, rule
            case "atlas_corpus":
                settings = {"corpus": asdict(recipe.writing), "content": recipe.content}
                for stems in product(*map(self._stems, recipe.places)):
                    yield settings, {"places": [f"{stem}.parquet" for stem in stems]}, rule
            case "atlas_finetune":
                settings = {"training": asdict(recipe.tuning), "trust": recipe.trust_remote_code}
                for corpus, base in product(self._stems(recipe.corpus), self._stems(recipe.base)):
                    inputs = {"text": f"{corpus}.{recipe.variant}.txt", "record": f"{base}.json"}
                    yield settings, inputs, rule
            case "atlas_toy":
                for corpus in self._stems(recipe.corpus):
                    inputs = {"text": f"{corpus}.{recipe.variant}.txt", "corpus": f"{corpus}.json"}
                    yield {"toy": recipe.settings.model_dump()}, inputs, rule
            case "atlas_drift":
                ends = product(self._shards(recipe.before), self._shards(recipe.after))
                others = product(self._stems(recipe.places), self._stems(recipe.corpus))
                for (before, after), (places, corpus) in product(ends, others):
                    inputs = {"places": f"{places}.parquet", "corpus": f"{corpus}.json"}
                    vectors = {"vectors": [*chain(*before, *after)]}
                    yield {"before": before, "after": after}, inputs | vectors, rule

    def _has_right_vectors(self, model: Fetch) -> bool:
        """Tell whether the model's old vectors can be trusted.

        The model may have been fetched again since that release. Then its record is new, and
        `with_trusted_paths` does not see that misread vectors still wait to be carried over.
        """
        if model.has_new_paths:
            return False
        is_fetched = model.rule == "fetch" and model.is_whole()
        was_there = self.by_digest[version1_digest(model)]
        return not (is_fetched and was_there and _was_misread(model, model.record()))

    def _embedding_jobs(self, recipe: Embedding) -> Iterator[OldJob]:
        weights, kind = recipe.weights, recipe.source.kind
        options = recipe.source.model_dump()
        if weights and weights.rule == "atlas_toy":
            del options["lowercase"]
        if not options.get("untrained"):
            options.pop("untrained", None)
        for stem in self._stems(weights) if weights else [""]:
            source, inputs = {"class": RELEASE["classes"].get(kind), **options}, {}
            if isinstance(weights, Fetch):
                inputs["record"] = f"{stem}.json"
            elif weights:
                inputs["trained"] = f"{stem}.json"
                source["path"] = f"{stem}/{Path(weights.location(recipe.step)).name}"
            settings = {"names": recipe.names, "context": recipe.context, "pooling": recipe.pooling}
            yield settings | {"source": source}, inputs, f"embed {kind}"

    def _shards(self, states: Layers) -> Iterator[list[list[str]]]:
        """Yield each set of paths [contexts, shards] that the arrays of `states` may have had.

        The paths are worked out and not looked up, because the user may have deleted these large
        files and kept the fits that were made from them.
        """

        def old_path(shard: Embedding, subject: str, variant: int) -> str:
            context = slug(shard.context.replace("{name}", "").strip().lower()[:40] or "name")
            return f"{PIECES}/vectors/{subject}/{context}.{self._digests(shard)[variant]}.npy"

        variants = range(len(self._digests(states.embeddings[0][0])))
        for subject, variant in product(self.subjects, variants):
            yield [[old_path(each, subject, variant) for each in row] for row in states.embeddings]

    def _analysis_jobs(self, recipe: Any) -> Iterator[OldJob]:
        stored: list[tuple[Any, Any]]  # the input `vectors`, and the setting `shards`
        if isinstance(recipe.vectors, Average):
            stored = [(f"{stem}.npy", None) for stem in self._stems(recipe.vectors)]
        else:
            stored = [([*chain(*arrays)], arrays) for arrays in self._shards(recipe.vectors)]
        others = map(self._stems, [recipe.places, *recipe.common])
        for (vectors, shards), (places, *common) in product(stored, product(*others)):
            inputs: dict[str, Any] = {"places": f"{places}.parquet", "borders": f"{places}.json"}
            inputs |= {"vectors": vectors, "common": sorted(f"{stem}.json" for stem in common)}
            if recipe.rule == "probe":
                yield _fit_job(recipe, shards, inputs)
            elif recipe.rule == "geometry":
                settings = {"alphas": recipe.alphas, "folds": recipe.folds, "seed": recipe.seed}
                yield settings, inputs, "geometry"
            else:
                yield {}, inputs, "similarity"


def _fit_job(fit: Fit, shards: list[list[str]] | None, inputs: dict[str, Any]) -> OldJob:
    task = {"class": RELEASE["classes"].get(fit.task.kind), "folds": fit.split.folds}
    task["together"] = fit.split.together
    if isinstance(fit.task, Population):
        task["population_unit"] = fit.task.per
    probe, kind = fit.probe.model_dump(), fit.probe.kind
    if isinstance(fit.probe, Mlp):
        kind = f"mlp-{probe.pop('backend')}"
    if isinstance(fit.probe, Lasso):
        probe["alpha"] = fit.probe.alpha[OTHERS]
    probe["class"] = RELEASE["classes"].get(kind)
    settings = {"task": task, "probe": probe, "seed": fit.seed, "permutations": fit.permutations}
    return settings | {"shards": shards}, inputs, f"probe {fit.task.kind} {kind}"


def _old_digest(rule: str, settings: Any, inputs: Any = None, code: str | None = None) -> str:
    made_by = [RELEASE["scripts"][rule], RELEASE["code"][code]] if code else []
    return digest([rule, settings, inputs, made_by])[:8]


def _gives_same_numbers(recipe: Recipe) -> bool:
    """Tell whether the current code gives this recipe the numbers that the old release gave."""
    parts = [value for value in vars(recipe).values() if isinstance(value, Part)]
    if recipe.edited_code or any(own_code(type(part)) for part in parts):
        return False
    if any(isinstance(part, InDegrees) and part.jump is not None for part in parts):
        return False
    return recipe.version == 1 and all(part.version == 1 for part in parts)


# Moving an old piece


def _can_be_read(stem: Stem, recipe: Recipe) -> bool:
    """Tell whether the old piece's files open. It has no checksums, but this finds a cut file."""
    if not Path(f"{stem}.json").exists():
        return False
    readers = {".json": read_json, ".parquet": pq.read_metadata, ".npy": lambda p: np.load(p, "r")}
    for suffix in recipe.suffixes:
        old = Path(stem + suffix)
        # A `_move` that was interrupted may have renamed this file already.
        path = old if old.exists() else Path(recipe.path(suffix))
        try:
            readers.get(suffix, Path.stat)(path)
        except (OSError, ValueError, EOFError):
            return False
    return True


def _move(stem: Stem, recipe: Recipe) -> None:
    """Rename an old piece's files and its log, and write their checksums.

    The old record is deleted last. While it exists, the next run resumes an interrupted move.
    """
    record = Path(f"{stem}.json")
    write_json(recipe.path(), read_json(record))
    moves = {stem + suffix: recipe.path(suffix) for suffix in recipe.suffixes if suffix != ".json"}
    moves[f"{stem}.log".replace(PIECES, LOGS)] = recipe.path(".log").replace(PIECES, LOGS)
    for old, new in moves.items():
        if Path(old).exists():
            Path(new).parent.mkdir(parents=True, exist_ok=True)
            Path(old).rename(new)
    recipe.seal()
    record.unlink()


def _copy_rows(stems: list[Stem], fit: Fit) -> None:
    """Assemble a fit from old blocks. The blocks stay, since other fits need their other rows."""

    def own_rows(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
        """Take each of the fit's permutations from the first table that has it."""
        wanted, parts = set(fit.permutations), []
        for table in tables:
            parts.append(table[table["permutation"].isin(wanted)])
            wanted -= set(table["permutation"])
        return pd.concat(parts)

    records = [read_json(f"{stem}.json") for stem in stems]
    for key in ("scores", "fits"):
        records[0][key] = own_rows(pd.DataFrame(each[key]) for each in records).to_dict("list")
    write_parquet(fit.path(".parquet"), own_rows(pd.read_parquet(f"{s}.parquet") for s in stems))
    write_json(fit.path(), records[0])
    fit.seal()


# Models whose stored vectors may be wrong, although nothing in their settings says so


def with_trusted_paths(model: Fetch) -> Fetch:
    """Return the recipe, changed to have new paths if its stored results cannot be trusted.

    An old piece keeps its numbers when it is carried over. So a model that an earlier release
    misread needs new paths, and then everything that was computed from it is computed again.
    If only some of its texts were read wrongly, only the pieces of those texts get new paths.
    """
    model = _renewed_if_misread(model)
    return with_misfed_texts(model, None if _is_unfetched(model) else _stored_record(model))


def _is_unfetched(model: Fetch) -> bool:
    """Tell whether the model has just been given new paths, so that it has no pieces yet."""
    return bool(model.has_new_paths) and not model.is_whole()


def _stored_record(model: Fetch) -> dict[str, Any] | None:
    return model.record() if model.is_whole() else _version1_record(model)


def _renewed_if_misread(model: Fetch) -> Fetch:
    renewed = replace(model, has_new_paths=True)
    if renewed.is_whole():
        return renewed
    if (record := _stored_record(model)) is None:
        return model
    if "arguments" in record and _was_misread(model, record):  # Only format 1 has that key.
        return renewed
    # A record without this key is from before MXFP4 and FP8 were dequantised on every device.
    if "is_dequantised" not in record and model.is_dequantised():
        return renewed
    # For an adapter, formats 1 and 2 took the hub's latest base model without recording its commit.
    return renewed if model.has_hub_base() and not model.base_revision(record) else model


def version1_settings(model: Fetch) -> dict[str, Any] | None:
    """Return the settings that format 1 digested, or None if the model uses a key added later."""
    origin = asdict(model.origin)
    later = [origin.pop(key) for key in ("chat_template", "base_revision")]
    del origin["declines_code"]
    if model.origin.kind != "transformer":
        origin["trust_remote_code"] = False  # That release opened any pickle without being allowed.
    return None if any(later) else {"arguments": origin, "content": model.content}


def version1_digest(model: Fetch) -> str:
    """Return the digest in the name of the model's record in format 1."""
    return _old_digest("fetch", version1_settings(model))


def _version1_record(model: Fetch) -> dict[str, Any] | None:
    """Read the model's old record, if it has one that has not been carried over yet."""
    for path in Path(PIECES, model.folder).glob(f"*.{version1_digest(model)}.json"):
        with suppress(OSError, ValueError):
            return dict(read_json(path))
    return None


def _was_misread(model: Fetch, record: dict[str, Any]) -> bool:
    """Tell whether the old release got this model's vectors wrong, judging by the files on disk."""
    origin = model.origin
    if origin.kind != "transformer":
        return Path(origin.source).suffix in (".bz2", ".xz")
    if not (folder := model.folder_of(record)):
        return False
    saved = STATE / "misread" / f"{model.digest}.json"  # The answer takes seconds to find.
    with suppress(OSError, ValueError):
        return bool(read_json(saved))
    try:
        answer = _has_misread_files(model, folder)
    except ModelError:  # The model's jobs will report what is wrong with it.
        return False
    with suppress(OSError):
        write_json(saved, answer)
    return answer


def _has_misread_files(model: Fetch, folder: Path) -> bool:
    """Tell whether a transformer is of a kind that CHANGELOG.md lists as misread by 0.1.0."""
    from placeprobe.models.loading import Checkpoint

    has_dropout = folders.settings(folder, "tokenizer.json").get("model", {}).get("dropout")
    # A model whose name shows that it is recurrent, as Mamba's does, has had new paths since 0.2.0.
    is_disguised = is_recurrent(folder) and not may_be_recurrent(model.origin)
    if has_dropout or is_disguised or "quantization_config" in folders.settings(folder):
        return True
    if (folder / folders.ADAPTER).is_file() or folders.own_classes(folder):
        return not model.origin.local
    try:  # On the meta device, the loader finds surplus weights without reading them.
        with warnings.catch_warnings(action="ignore"):
            Checkpoint(str(folder)).body(device_map="meta", use_kernels=False)
    except WeightsIgnored:
        return True
    return False


# Old files that `prune` may delete


def is_piece(name: str) -> bool:
    """Tell whether the files whose names start with FOLDER/NAME.DIGEST are a piece of format 1."""
    folder, path = name.partition("/")[0], Path(PIECES, f"{name}.json")
    if not RECORD.fullmatch(path.as_posix()):
        return False
    if folder == "places":  # This record has no keys: it is a list of borders, or null.
        return path.is_file() and path.with_suffix(".parquet").is_file()
    return _has_key(path, RELEASE["record_keys"].get(folder))


def manifests() -> list[Path]:
    """Find the old release's lists of each study's pieces, which nothing reads any more."""
    studies = ("paper", "strict", "nplm", "atlas")
    paths = (Path(f"results/manifests/{study}.json") for study in studies)
    return [path for path in paths if _has_key(path, "code") and PIECES in path.read_text("utf-8")]


def _has_key(path: Path, key: str | None) -> bool:
    try:
        return key in dict(read_json(path))
    except (OSError, ValueError, TypeError):
        return False
