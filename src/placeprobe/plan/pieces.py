"""A piece is the output of one job. Its path says what made it, so a stale one is never used."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from placeprobe.files import HOME
from placeprobe.plan.digests import code_digest, digest, syntax_digest
from placeprobe.text import slug

PIECES = "results/pieces"
LOGS = "results/logs"
#: The rules that make pieces, and the folder of each.
FOLDERS = {
    "places": "places",
    "try_fetch": "availability",
    "fetch": "models",
    "embed": "vectors",
    "average": "averages",
    "probe": "probes",
    "similarity": "similarity",
    "geometry": "geometry",
    "nplm_train": "nplm",
    "atlas_corpus": "corpora",
    "atlas_finetune": "finetuned",
    "atlas_toy": "toys",
    "atlas_drift": "drift",
}
#: A piece's files, folders, log and temporary files all start with its key.
KEY = re.compile(r"results/(?:pieces|logs)/[^/]+/((?:[^/.]+/)*)\.?([^/.]+\.[0-9a-f]{8})")

Inputs = dict[str, str | list[str]]


@dataclass(frozen=True)
class Needs:
    """What a job asks of the scheduler."""

    mem_mb: int = 1000
    runtime: int = 10  # minutes
    gpu: int = 0
    small: bool = True  # short enough to share a cluster job
    disk: int = 0  # roughly, in bytes, apart from what depends on a model's size
    model_copies: float = 1.5  # more memory, in sizes of the model that the job reads


@dataclass(frozen=True)
class Piece:
    rule: str
    key: str  # such as "bert/cities/he-lives-in.3f2a9c1b"
    inputs: Inputs
    params: dict[str, Any]
    needs: Needs

    def path(self, suffix: str = ".json") -> str:
        """Every piece has a .json file, which its job writes last."""
        return f"{PIECES}/{FOLDERS[self.rule]}/{self.key}{suffix}"


@dataclass
class Study:
    """What the public targets of one study are built from."""

    index: dict[str, Any]  # for the reporting code: which piece holds what

    def files(self, without: Container[str] = ()) -> list[str]:
        """The pieces that the index names, other than those of the models in `without`."""
        entries = (e for part in self.index.values() if isinstance(part, list) for e in part)
        paths = (
            value
            for entry in entries
            if entry.get("model") not in without
            for key, value in entry.items()
            if key in ("file", "array", "predictions", "record") and value
        )
        return list(dict.fromkeys(paths))


@dataclass
class Pieces:
    by_key: dict[str, Piece] = field(default_factory=dict)

    def add(
        self,
        rule: str,
        name: Sequence[object],
        settings: dict[str, Any],
        *,
        inputs: Inputs | None = None,
        code: Sequence[str] = (),
        extras: dict[str, Any] | None = None,
        needs: Needs | None = None,
    ) -> Piece:
        """Plan a job. `extras` reach it too, but cannot change its result and are not digested.

        With `code`, the rule's script and those modules are digested.
        """
        script = HOME / "workflow" / "scripts" / f"{rule}.py"
        made_by = [syntax_digest(script), code_digest(*code)] if code else []
        mark = digest([rule, settings, inputs, made_by])[:8]
        key = f"{'/'.join(slug(str(part)) for part in name)}.{mark}"
        piece = Piece(rule, key, inputs or {}, settings | (extras or {}), needs or Needs())
        return self.by_key.setdefault(key, piece)

    def owner(self, path: str) -> Piece | None:
        match = KEY.match(path)
        return self.by_key.get(match[1] + match[2]) if match else None

    def unfinished(self, files: Iterable[str]) -> list[Piece]:
        """The pieces that must run before `files` all exist."""
        found: dict[str, Piece] = {}
        waiting = list(files)
        while waiting:
            path = waiting.pop()
            if (piece := self.owner(path)) and piece.key not in found and not Path(path).exists():
                found[piece.key] = piece
                waiting += flatten(piece.inputs.values())
        return list(found.values())

    def unused(self) -> Iterator[Path]:
        """The files of pieces that are not planned, and what killed jobs left half written."""
        for root in (PIECES, LOGS):
            for path in sorted(Path(root).rglob("*")):
                planned = self.owner(path.as_posix()) and path.suffix != ".tmp"
                if path.is_file() and KEY.match(path.as_posix()) and not planned:
                    yield path


def flatten(values: Iterable[str | list[str]]) -> list[str]:
    return [path for value in values for path in ([value] if isinstance(value, str) else value)]


def file_stems(wanted: dict[str, str]) -> dict[str, str]:
    """For each name, its wanted stem made safe, and with a digest if another would share it."""
    stems = {name: slug(stem) for name, stem in wanted.items()}
    counts = Counter(stem.lower() for stem in stems.values())
    return {
        name: stem if counts[stem.lower()] == 1 else f"{stem}-{digest(name)[:8]}"
        for name, stem in stems.items()
    }
