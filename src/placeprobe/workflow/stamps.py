"""Stamps, which record what each public file was made from.

A piece's path says what made it. A public file, such as results/tables.md, has a fixed name, so it
needs a stamp in results/stamps to tell whether it is up to date.
"""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from placeprobe.checksums import changed, checksum, checksums, digest
from placeprobe.files import HOME, PACKAGE, read_json

if TYPE_CHECKING:
    from placeprobe.workflow.pinning import Pins

STAMPS = Path("results/stamps")


@dataclass(frozen=True)
class PlannedStudy:
    """What a job that writes public files is told about its study."""

    name: str
    public: list[str]
    digest: str
    study: Any
    pins: "Pins"


@dataclass(frozen=True)
class Stamp:
    """The record of the job that wrote a public file."""

    plans: dict[str, str] = field(default_factory=dict)  # the digest of each study's plan
    code: str = ""  # the digest of placeprobe's files
    files: dict[str, str] = field(default_factory=dict)  # checksums of all the job read and wrote
    companions: list[str] = field(default_factory=list)  # the public files among the job's inputs
    absent: list[str] = field(default_factory=list)  # reports it would have read, had they existed
    outdated: list[str] = field(default_factory=list)  # reports that it marked as out of date

    @classmethod
    def of(cls, path: str) -> Self:
        """Read a public file's stamp. If it is missing or damaged, return an empty one."""
        try:
            return cls(**read_json(stamp_file(path)))
        except (OSError, ValueError, TypeError):
            return cls()

    @classmethod
    def watching(cls, reports: list[str], outdated: list[str]) -> Self:
        """Begin the stamp of a job that reads these other reports, but only those that exist."""
        files = checksums(path for path in reports if Path(path).is_file())
        return cls(files=files, absent=[p for p in reports if p not in files], outdated=outdated)

    def holds(self) -> bool:
        """Tell whether the code and the files are still as the job found and left them."""
        has_appeared = any(Path(path).is_file() for path in self.absent)
        return self.code == all_code() and not changed(self.files) and not has_appeared


def main_report(public: list[str]) -> str:
    """Return the path of a study's main report, which is the first of its public files."""
    return f"results/{public[0]}"


def existing(patterns: list[str]) -> list[str]:
    """List the public files under results/ that match a study's patterns.

    A file that matches only through a `*` is taken for the user's own, unless it has a stamp.
    """
    found = ((str(path), pattern) for pattern in patterns for path in Path("results").glob(pattern))
    return [path for path, pattern in found if "*" not in pattern or stamp_file(path).exists()]


@cache
def all_code() -> str:
    """Digest every file of placeprobe. Reports are cheap, so any change to it rebuilds them."""
    own = [p for p in PACKAGE.rglob("*") if "bundle" not in p.relative_to(PACKAGE).parts]
    scripts, data = HOME.glob("workflow/scripts/**/*"), HOME.glob("data/*")
    files = [*sorted(own), *sorted(scripts), *sorted(data)]
    kinds = (".py", ".html", ".css", ".js", ".csv", ".json")
    return digest([checksum(path) for path in files if path.suffix in kinds and path.is_file()])


def stamp_file(path: str) -> Path:
    return STAMPS / f"{Path(path).relative_to('results')}.json"
