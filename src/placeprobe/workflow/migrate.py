"""Carrying over the pieces of format version 1.

Such a piece records no settings, but its path ends in a digest of them, of its inputs' paths and
of its code. So each recipe works out the digest that it had then, and takes the piece that has it.
version1.json holds what that release called its classes, and the digests of its code.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from placeprobe.checksums import digest
from placeprobe.errors import say
from placeprobe.files import read_json, write_json, write_parquet
from placeprobe.pieces.code import own_code
from placeprobe.pieces.fits import Analysis, Fit, Geometry, Refit
from placeprobe.pieces.inputs import Availability, Fetch, Places
from placeprobe.pieces.misread import version1_mark, version1_settings, was_misread
from placeprobe.pieces.recipe import PIECES, Recipe
from placeprobe.pieces.vectors import Average, Embedding, Layers
from placeprobe.probing.probes.lasso import OTHERS, Lasso
from placeprobe.probing.probes.mlp import Mlp
from placeprobe.probing.tasks.gps import InDegrees
from placeprobe.probing.tasks.population import Population
from placeprobe.settings import Part
from placeprobe.studies.atlas.steps.recipes import Corpus, Drift, Finetuned, Toy
from placeprobe.studies.nplm.steps.recipes import Training
from placeprobe.text import slug

RELEASE = read_json(Path(__file__).with_suffix(".json"))
#: The keys of all such pieces that were ever here: a digest needs those of inputs that have moved.
LEDGER = Path(PIECES, "version-1.json")
RECORD = re.compile(r"[\w/-]+\.[0-9a-f]{8}\.json")

#: A key that each kind of record has. That of `places` is a list of borders, or null.
RECORD_KEYS = {
    "availability": "error",
    "averages": "per_name",
    "corpora": "mentioned",
    "drift": "mentioned",
    "finetuned": "loss",
    "geometry": "curve",
    "models": "arguments",
    "nplm": "vocabulary",
    "probes": "fits",
    "similarity": "intra",
    "toys": "loss",
    "vectors": "per_name",
}

#: A piece's path without its suffix.
Key = str
#: A rule, its settings, its inputs, and the entry of RELEASE for its code.
Job = tuple[str, dict[str, Any], dict[str, Any] | None, str | None]


class OldPieces:
    def __init__(self) -> None:
        records = (path.as_posix() for path in Path(PIECES).rglob("*.json"))
        present = {path.removesuffix(".json") for path in records if RECORD.fullmatch(path)}
        listed = read_json(LEDGER) if present and LEDGER.exists() else []
        self.all_keys = sorted({*present, *listed})
        self.by_digest: dict[str, list[Key]] = defaultdict(list)
        for key in self.all_keys:
            self.by_digest[key[-8:]].append(key)
        self.marks: dict[str, list[str]] = {}
        averages = (Path(key) for key in self.all_keys if key.startswith(f"{PIECES}/averages/"))
        #: "MODEL/DATASET", by the names of their configs.
        self.subjects = sorted({"/".join(path.parts[-3:-1]) for path in averages})

    def holds(self, recipe: Recipe) -> bool:
        """Whether `carry_over` would make this piece."""
        return bool(self._sources(recipe))

    def record(self, recipe: Recipe) -> Any:
        return read_json(f"{self._sources(recipe)[0]}.json")

    def digests(self, recipes: Iterable[Recipe]) -> set[str]:
        """Of the pieces that `carry_over` would use."""
        return {key[-8:] for recipe in recipes for key in self._sources(recipe)}

    def carry_over(self, recipes: Iterable[Recipe]) -> int:
        """Give each recipe its old piece, if there is one. It can be stopped at any point."""
        count = 0
        for recipe in recipes:
            if sources := self._sources(recipe):
                if not count:
                    write_json(LEDGER, self.all_keys)
                if sources[0] in self._keys(recipe):
                    _move(sources[0], recipe)
                else:
                    assert isinstance(recipe, Fit)
                    _take_rows(sources, recipe)
                count += 1
        if count:
            say(f"Carried over {count} pieces from an earlier release.")
        return count

    def _sources(self, recipe: Recipe) -> list[Key]:
        """The recipe's own old piece, or those in which a GPU stored its permutations."""
        if not self.all_keys or Path(recipe.path(".sha256")).exists():
            return []
        if own := self._usable(recipe):
            return own
        if not (isinstance(recipe, Fit) and isinstance(recipe.probe, Mlp)):
            return []
        sources, wanted = [], set(recipe.permutations)
        for block in self._blocks:
            if wanted.isdisjoint(block):
                continue
            if keys := self._usable(replace(recipe, permutations=block)):
                sources += keys
                wanted.difference_update(block)
        return [] if wanted else sources

    @cached_property
    def _blocks(self) -> list[list[int]]:
        """Every block of permutations that an old fit holds. A GPU's were of another size."""
        found = set()
        for key in self.all_keys:
            if key.startswith(f"{PIECES}/{Fit.folder}/"):
                with suppress(OSError, ValueError, KeyError, TypeError):  # It is moved or damaged.
                    permutations = read_json(f"{key}.json")["scores"]["permutation"]
                    found.add(tuple(sorted(set(permutations))))
        return [list(block) for block in sorted(found)]

    def _usable(self, recipe: Recipe) -> list[Key]:
        return [key for key in self._keys(recipe) if _can_be_read(key, recipe)][:1]

    def _keys(self, recipe: Recipe) -> list[Key]:
        """One for each name that the user had given its model and dataset."""
        return [key for mark in self._marks(recipe) for key in self.by_digest[mark]]

    def _marks(self, recipe: Recipe) -> list[str]:
        """The digests that it may have had: one for each set of names that its inputs had."""
        if recipe.digest not in self.marks:
            marks = []
            for rule, settings, inputs, code in self._jobs(recipe):
                if code is None or code in RELEASE["code"]:
                    made_by = [RELEASE["scripts"][rule], RELEASE["code"][code]] if code else []
                    marks.append(digest([rule, settings, inputs, made_by])[:8])
            self.marks[recipe.digest] = marks
        return self.marks[recipe.digest]

    def _jobs(self, recipe: Recipe) -> Iterator[Job]:
        if not _is_as_then(recipe):
            return
        match recipe:
            case Places():
                yield "places", {"fingerprint": recipe.fingerprint}, None, None
            case Fetch():
                rule = "try_fetch" if isinstance(recipe, Availability) else "fetch"
                if self._old_vectors_are_right(recipe) and (arguments := version1_settings(recipe)):
                    yield rule, arguments, None, None
            case Embedding():
                yield from self._embeddings(recipe)
            case Average():
                for keys in self._shards(recipe.states):
                    paths = {"arrays": _nested(keys, ".npy"), "facts": _nested(keys, ".json")}
                    inputs = {name: _flat(nested) for name, nested in paths.items()}
                    yield "average", paths | {"layers": recipe.layers}, inputs, "average"
            case Refit():
                return
            case Analysis():
                yield from self._analyses(recipe)
            case Training():
                settings = {"experiment": recipe.experiment.model_dump(), "texts": recipe.texts}
                yield "nplm_train", settings, None, "nplm_train"
            case _:
                for rule, settings, inputs in self._atlas_jobs(recipe):
                    yield rule, settings, inputs, rule

    def _old_vectors_are_right(self, model: Fetch) -> bool:
        """The model may have been fetched again since, while its old vectors still wait."""
        if model.has_new_paths:
            return False
        is_fetched = not isinstance(model, Availability) and model.is_whole()
        was_there = self.by_digest[version1_mark(model)]
        return not (is_fetched and was_there and was_misread(model, model.record()))

    def _embeddings(self, recipe: Embedding) -> Iterator[Job]:
        if recipe.kept:
            return
        weights, kind = recipe.weights, recipe.source.kind
        options = recipe.source.model_dump(
            exclude={"lowercase"} if isinstance(weights, Toy) else None
        )
        if not options.get("untrained"):
            options.pop("untrained", None)
        for key in self._keys(weights) if weights else [""]:
            source, inputs = {"class": RELEASE["classes"].get(kind), **options}, {}
            if isinstance(weights, Fetch):
                inputs["record"] = f"{key}.json"
            elif weights:
                inputs["trained"] = f"{key}.json"
                source["path"] = f"{key}/{Path(weights.location(recipe.step)).name}"
            settings = {"names": recipe.names, "context": recipe.context, "pooling": recipe.pooling}
            yield "embed", settings | {"source": source}, inputs, f"embed {kind}"

    def _shards(self, states: Layers) -> Iterator[list[list[Key]]]:
        """Each context's shards, as they would be called in each folder. They may be deleted."""
        variants = range(len(self._marks(states.embeddings[0][0])))
        for subject, variant in product(self.subjects, variants):
            yield [
                [
                    f"{PIECES}/vectors/{subject}/{_title(shard)}.{self._marks(shard)[variant]}"
                    for shard in shards
                ]
                for shards in states.embeddings
            ]

    def _analyses(self, recipe: Analysis) -> Iterator[Job]:
        stored: list[tuple[Any, Any]]  # the input, and the setting `shards`
        if isinstance(recipe.vectors, Average):
            stored = [(f"{key}.npy", None) for key in self._keys(recipe.vectors)]
        else:
            arrays = (_nested(keys, ".npy") for keys in self._shards(recipe.vectors))
            stored = [(_flat(nested), nested) for nested in arrays]
        others = map(self._keys, [recipe.places, *recipe.common])
        for (vectors, shards), (places, *common) in product(stored, product(*others)):
            inputs: dict[str, Any] = {"places": f"{places}.parquet", "borders": f"{places}.json"}
            inputs |= {"vectors": vectors, "common": sorted(f"{key}.json" for key in common)}
            if isinstance(recipe, Fit):
                yield _fit(recipe, shards, inputs)
            elif isinstance(recipe, Geometry):
                settings = {"alphas": recipe.alphas, "folds": recipe.folds, "seed": recipe.seed}
                yield "geometry", settings, inputs, "geometry"
            else:
                yield "similarity", {}, inputs, "similarity"

    def _atlas_jobs(self, recipe: Recipe) -> Iterator[tuple[str, dict[str, Any], dict[str, Any]]]:
        match recipe:
            case Corpus():
                settings: dict[str, Any] = {
                    "corpus": asdict(recipe.writing),
                    "content": recipe.content,
                }
                for keys in product(*map(self._keys, recipe.places)):
                    yield "atlas_corpus", settings, {"places": [f"{key}.parquet" for key in keys]}
            case Finetuned():
                settings = {"training": asdict(recipe.tuning), "trust": recipe.trust_remote_code}
                for corpus, base in product(self._keys(recipe.corpus), self._keys(recipe.base)):
                    text = f"{corpus}.{recipe.variant}.txt"
                    yield "atlas_finetune", settings, {"text": text, "record": f"{base}.json"}
            case Toy():
                for corpus in self._keys(recipe.corpus):
                    inputs = {"text": f"{corpus}.{recipe.variant}.txt", "corpus": f"{corpus}.json"}
                    yield "atlas_toy", {"toy": recipe.settings.model_dump()}, inputs
            case Drift():
                ends = product(self._shards(recipe.before), self._shards(recipe.after))
                others = product(self._keys(recipe.places), self._keys(recipe.corpus))
                for (before, after), (places, corpus) in product(ends, others):
                    settings = {"before": _nested(before, ".npy"), "after": _nested(after, ".npy")}
                    vectors = _flat(_nested([*before, *after], ".npy"))
                    inputs = {"places": f"{places}.parquet", "corpus": f"{corpus}.json"}
                    yield "atlas_drift", settings, {"vectors": vectors, **inputs}


def is_piece(name: str) -> bool:
    """Whether the files that start with KIND/NAME.DIGEST are a piece of that release."""
    kind, path = name.partition("/")[0], Path(PIECES, f"{name}.json")
    if not RECORD.fullmatch(path.as_posix()):
        return False
    if kind == "places":
        return path.is_file() and path.with_suffix(".parquet").is_file()
    return _has_key(path, RECORD_KEYS.get(kind))


def manifests() -> list[Path]:
    """That release's lists of each study's pieces, which nothing reads any more."""
    paths = (
        Path(f"results/manifests/{name}.json") for name in ("paper", "strict", "nplm", "atlas")
    )
    return [path for path in paths if _has_key(path, "code") and PIECES in path.read_text("utf-8")]


def _has_key(path: Path, key: str | None) -> bool:
    try:
        return key in dict(read_json(path))
    except (OSError, ValueError, TypeError):
        return False


def _title(embedding: Embedding) -> str:
    return slug(embedding.context.replace("{name}", "").strip().lower()[:40] or "name")


def _fit(fit: Fit, shards: list[list[str]] | None, inputs: dict[str, Any]) -> Job:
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
    return "probe", settings | {"shards": shards}, inputs, f"probe {fit.task.kind} {kind}"


def _is_as_then(recipe: Recipe) -> bool:
    """Whether today's code gives the numbers that version 1 gave."""
    parts = [value for value in vars(recipe).values() if isinstance(value, Part)]
    if recipe.edited_code or any(own_code(type(part)) for part in parts):
        return False
    if any(isinstance(part, InDegrees) and part.jump is not None for part in parts):
        return False
    return recipe.version == 1 and all(part.version == 1 for part in parts)


def _can_be_read(key: Key, recipe: Recipe) -> bool:
    """It has no checksums, but a file that was cut short does not open."""
    if not Path(f"{key}.json").exists():
        return False
    readers = {".json": read_json, ".parquet": pq.read_metadata, ".npy": lambda p: np.load(p, "r")}
    for suffix in recipe.suffixes:
        old = Path(key + suffix)
        path = old if old.exists() else Path(recipe.path(suffix))  # A stopped `_move` left it.
        try:
            readers.get(suffix, Path.stat)(path)
        except (OSError, ValueError, EOFError):
            return False
    return True


def _move(key: Key, recipe: Recipe) -> None:
    """The old record goes last: while it is there, the next run takes this up again."""
    record = Path(f"{key}.json")
    write_json(recipe.path(), read_json(record))
    for suffix in recipe.suffixes:
        if suffix != ".json" and Path(key + suffix).exists():
            Path(key + suffix).rename(recipe.path(suffix))
    old_log, log = (
        Path(p.replace(PIECES, "results/logs")) for p in (f"{key}.log", recipe.path(".log"))
    )
    if old_log.exists():
        log.parent.mkdir(parents=True, exist_ok=True)
        old_log.rename(log)
    recipe.seal()
    record.unlink()


def _take_rows(keys: list[Key], fit: Fit) -> None:
    """The old pieces stay, since they hold other blocks too."""

    def own(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
        """Each permutation comes from the first block that has it."""
        wanted, parts = set(fit.permutations), []
        for table in tables:
            parts.append(table[table["permutation"].isin(wanted)])
            wanted -= set(table["permutation"])
        return pd.concat(parts)

    records = [read_json(f"{key}.json") for key in keys]
    parts = {
        p: own(pd.DataFrame(r[p]) for r in records).to_dict("list") for p in ("scores", "fits")
    }
    write_parquet(fit.path(".parquet"), own(pd.read_parquet(f"{key}.parquet") for key in keys))
    write_json(fit.path(), records[0] | parts)
    fit.seal()


def _nested(keys: list[list[Key]], suffix: str) -> list[list[str]]:
    return [[key + suffix for key in row] for row in keys]


def _flat(rows: list[list[str]]) -> list[str]:
    return [path for row in rows for path in row]
