"""What all recipes share: a digest, the paths that follow from it, and checksums."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from placeprobe.checksums import changed, checksums, digest
from placeprobe.cost import GPU_PROCESS, Cost
from placeprobe.errors import InputChanged
from placeprobe.files import read_json, write_text
from placeprobe.pieces.code import edits, own_code
from placeprobe.settings import Part

PIECES = "results/pieces"
LOGS = "results/logs"
#: In a field's metadata, its earlier name. Names are digested, and a rename must move no path.
DIGESTED_AS = "digested_as"
#: In bytes: Python with pandas and, on a cluster, the two Snakemakes that start it.
JOB = 700e6
#: How far a request exceeds what is expected.
SPARE_MEMORY, SPARE_TIME = 1.15, 5
#: A GPU is taken to be at least so many times as fast as a core.
GPU_GAIN = 20


@dataclass(frozen=True)
class Needs:
    """What a job asks of the scheduler."""

    cost: Cost = field(default_factory=Cost)
    gpu: int = 0
    small: bool = True  # short enough to share a cluster job
    disk: int = 0  # roughly, in bytes

    @property
    def mem_mb(self) -> int:
        return int((JOB + SPARE_MEMORY * self.cost.memory + (GPU_PROCESS if self.gpu else 0)) / 1e6)

    @property
    def runtime(self) -> int:
        """In minutes."""
        return 10 + int(SPARE_TIME * self.cost.seconds / (GPU_GAIN if self.gpu else 1) / 60)


@dataclass(frozen=True)
class Recipe(ABC):
    """The fields are a piece's settings and the recipes that it reads.

    One that is not compared cannot change the result. Neither it nor a None is digested.
    """

    #: The folder under results/pieces, and the rule that makes the piece. Its script has its name.
    folder: ClassVar[str]
    rule: ClassVar[str]
    suffixes: ClassVar[tuple[str, ...]] = (".json",)
    #: Raised whenever the same settings come to give other numbers.
    version: ClassVar[int] = 1

    @property
    @abstractmethod
    def name(self) -> str:
        """The values of its rule's wildcards, as they stand in its path."""

    @property
    def packages(self) -> tuple[str, ...]:
        """The code that can change the piece."""
        return ()

    @property
    def needs(self) -> Needs:
        return Needs()

    @property
    def is_repeatable(self) -> bool:
        """Whether making it again must give the same."""
        return True

    def require_room(self) -> None:  # noqa: B027
        """Refuse settings that cannot fit in this machine's memory."""

    @property
    def edited_code(self) -> dict[str, Any]:
        """The digests of the code that can change the piece and that differs from the lock."""
        if own := own_code(type(self)):  # The recipe belongs to a study outside placeprobe.
            return edits(self.packages) | {"own": own}
        script = [f"workflow/scripts/{self.rule}.py"] if self.packages else []
        return edits((*self.packages, *script))

    @cached_property
    def digest(self) -> str:
        code = self.edited_code
        return digest([self.folder, self.name, self.version, code, plain(_compared(self))])[:12]

    @cached_property
    def reads(self) -> list["Recipe"]:
        return list(recipes_in(_compared(self)))

    def path(self, suffix: str = ".json") -> str:
        return f"{PIECES}/{self.folder}/{self.name}.{self.digest}{suffix}"

    @property
    def files(self) -> list[str]:
        return [self.path(suffix) for suffix in (*self.suffixes, ".sha256")]

    def record(self) -> Any:
        return read_json(self.path())

    def seal(self) -> None:
        """Finish the piece with its files' checksums, as `sha256sum` writes them."""
        known = checksums(map(self.path, self.suffixes))
        write_text(self.path(".sha256"), "".join(f"{v}  {path}\n" for path, v in known.items()))

    def damaged(self, again: bool = False) -> list[str]:
        """The files of a finished piece that are not as its job wrote them."""
        if not self.is_stored():
            return []
        known = read_seal(Path(self.path(".sha256")))
        return changed(known, again) if self.path() in known else [self.path(".sha256")]

    def edited(self) -> list[str]:
        """Those of its files that exist and differ from its checksums, even if others are gone."""
        if self.is_stored():
            differing = self.damaged()
        else:
            seal = Path(self.path(".sha256"))
            differing = changed(read_seal(seal)) if seal.is_file() else []
        return [file for file in differing if Path(file).exists()]

    def has_failed(self) -> bool:
        """Whether the piece, if undamaged, records a failure that another attempt may not meet."""
        return False

    def is_stored(self) -> bool:
        return all(Path(file).exists() for file in self.files)

    def is_whole(self) -> bool:
        return self.is_stored() and not self.damaged()


def read_seal(path: Path) -> dict[str, str]:
    """The checksum of each file that a piece's .sha256 lists. A damaged one lists none."""
    lines = path.read_text("utf-8", "replace").splitlines()
    is_whole = all(re.match(r"\w{64}  results/", line) for line in lines)
    return {line[66:]: line[:64] for line in lines} if is_whole else {}


def plain(value: Any) -> Any:
    """What JSON can hold of a value. A recipe inside it stands as its digest."""
    match value:
        case str():
            return value
        case Recipe():
            return value.digest
        case Part():
            return [
                value.kind,
                value.version,
                own_code(type(value)),
                plain(value.model_dump()),
            ]
        case BaseModel():
            return plain(value.model_dump())
        case dict():
            return {key: plain(inner) for key, inner in value.items() if inner is not None}
        case list() | tuple():
            return [plain(inner) for inner in value]
        case set() | frozenset():
            return sorted(map(plain, value), key=str)
    return plain(_compared(value)) if is_dataclass(value) else to_jsonable_python(value)


def recipes_in(value: Any) -> Iterator[Recipe]:
    """The recipes that a value holds, without those that they read."""
    if isinstance(value, Recipe):
        yield value
    elif isinstance(value, dict | list | tuple):
        for inner in value.values() if isinstance(value, dict) else value:
            if not isinstance(inner, str):
                yield from recipes_in(inner)
    elif is_dataclass(value):
        yield from recipes_in(_compared(value))


def all_recipes(value: Any) -> dict[str, Recipe]:
    """The recipes that a value holds and all that they read, by digest."""
    found, waiting = {}, list(recipes_in(value))
    while waiting:
        if (recipe := waiting.pop()).digest not in found:
            found[recipe.digest] = recipe
            waiting += recipe.reads
    return found


def require_unchanged(source: object, planned: object, found: object) -> None:
    if planned != found:
        raise InputChanged(f"{source} changed during the run. Run again to use it as it is now.")


def _compared(value: Any) -> dict[str, Any]:
    compared = (each for each in fields(value) if each.compare)
    return {f.metadata.get(DIGESTED_AS, f.name): getattr(value, f.name) for f in compared}
