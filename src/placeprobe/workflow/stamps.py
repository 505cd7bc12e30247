"""A public file's name says nothing of what made it, so a stamp does."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from placeprobe.checksums import changed, checksum, checksums, digest
from placeprobe.files import HOME, PACKAGE, read_json, write_json

if TYPE_CHECKING:
    from placeprobe.workflow.pinning import Pins

STAMPS = Path("results/stamps")


@dataclass(frozen=True)
class PlannedStudy:
    """A study as it was planned."""

    name: str
    public: list[str]
    digest: str
    study: Any
    pins: "Pins"


@dataclass(frozen=True)
class Watched:
    """Other studies' reports, which a job reads if they are there."""

    present: dict[str, str] = field(default_factory=dict)  # with their checksums
    absent: list[str] = field(default_factory=list)
    outdated: list[str] = field(default_factory=list)

    @classmethod
    def now(cls, paths: list[str], outdated: list[str]) -> Self:
        present = checksums(path for path in paths if Path(path).is_file())
        return cls(present, [path for path in paths if path not in present], outdated)


@dataclass(frozen=True)
class Stamp:
    plans: dict[str, str] = field(default_factory=dict)  # each study's digest
    code: str = ""
    files: dict[str, str] = field(default_factory=dict)  # all that the job read and wrote
    companions: list[str] = field(default_factory=list)  # the public files among its inputs
    absent: list[str] = field(default_factory=list)  # those that it would have read
    outdated: list[str] = field(default_factory=list)  # those that it marked as out of date

    @classmethod
    def of(cls, path: str) -> Self:
        try:
            return cls(**read_json(stamp_file(path)))
        except (OSError, ValueError, TypeError):
            return cls()

    def holds(self) -> bool:
        has_appeared = any(Path(path).is_file() for path in self.absent)
        return self.code == all_code() and not changed(self.files) and not has_appeared

    def put_on(self, paths: Iterable[str]) -> None:
        for path in paths:
            write_json(stamp_file(path), asdict(self))


def main_report(public: list[str]) -> str:
    """The path of the first of a study's public files."""
    return f"results/{public[0]}"


def existing(patterns: list[str]) -> list[str]:
    """A file that only a wildcard matches is the user's own, unless it has a stamp."""
    found = ((str(path), pattern) for pattern in patterns for path in Path("results").glob(pattern))
    return [path for path, pattern in found if "*" not in pattern or stamp_file(path).exists()]


@cache
def all_code() -> str:
    """Reports are cheap, so a change to any file of the package rebuilds them."""
    own = [p for p in PACKAGE.rglob("*") if "bundle" not in p.relative_to(PACKAGE).parts]
    files = [
        *sorted(own),
        *sorted(HOME.glob("workflow/scripts/**/*")),
        *sorted(HOME.glob("data/*")),
    ]
    kinds = (".py", ".html", ".css", ".js", ".csv", ".json")
    return digest([checksum(path) for path in files if path.suffix in kinds and path.is_file()])


def stamp_file(path: str) -> Path:
    return STAMPS / f"{Path(path).relative_to('results')}.json"
