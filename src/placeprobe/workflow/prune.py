"""Finding the files that placeprobe wrote, that nobody has changed, and that nothing needs."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from placeprobe.checksums import checksum
from placeprobe.errors import PlaceprobeError, plain_messages, say
from placeprobe.pieces.recipe import PIECES, read_seal
from placeprobe.text import size_text, slug
from placeprobe.workflow import migrate
from placeprobe.workflow.plan import Plan
from placeprobe.workflow.public_files import is_job_log
from placeprobe.workflow.runs import digests_in_use
from placeprobe.workflow.started import started

LOGS = "results/logs"
#: A piece's files, folders, log and temporary files all start with its name and digest.
PIECE_FILE = re.compile(
    r"results/\w+/(?P<folder>\w+/([\w-]+/)*)\.?(?P<name>[\w-]+\.([0-9a-f]{12}|[0-9a-f]{8}))"
    r"(?P<ending>[./].*)"
)
#: The endings of what a job writes: files, and anything in a folder of checkpoints.
JOB_OUTPUT = re.compile(r"\.(json|npy|parquet|sha256|real\.txt|shuffled\.txt)|(\.partial)?/.*")
TEMPORARY = re.compile(r"\..*\.\d+\.tmp")


@dataclass(frozen=True)
class Pruning:
    planned: set[str]  # digests
    spared: tuple[str, ...]  # how the folders start of models that cannot be judged today
    own_run: Path | None

    def unused(self) -> dict[str, list[Path]]:
        """The files to delete, by piece, with those that killed jobs left half written."""
        busy = digests_in_use(self.own_run)
        unused = {str(path): [path] for path in migrate.manifests()}
        for key, files in _files_by_piece().items():
            digest, model = key.rpartition(".")[2], re.split("[/.]", key)[1]
            if digest in busy:
                continue
            own = [path for path in files if TEMPORARY.fullmatch(path.name)]
            if digest not in self.planned and not f"{model}-".startswith(self.spared):
                own = [*_as_written(key, files), *own]
            if own:
                unused[f"{PIECES}/{key}"] = list(dict.fromkeys(own))
        return unused


@plain_messages()
def pruning(plan: Plan) -> Pruning:
    """A study that has been run and cannot be planned stops it, since its needs are not known."""
    config = plan.stages.config
    has_run = started(plan.studies.values(), config)
    for name, study in plan.studies.items():
        if name in has_run:
            try:
                study.current()
            except PlaceprobeError as error:
                raise PlaceprobeError(
                    f"prune deletes nothing, because the study `{name}` may have pieces here, and "
                    f"the config for it is wrong. Correct this first: {error}"
                ) from None
        elif not study.grid.traces and study.grid.is_set_up(config):
            with suppress(PlaceprobeError):  # It may share pieces with `locate`, or another study.
                study.current()
    planned = {*plan.recipes, *plan.old.digests(plan.recipes.values())}
    # A model on a disk that is not mounted has no content to tell its pieces by.
    spared = []
    for name, piece in plan.stages.all_fetches().items():
        if piece.remote and not piece.is_whole() and not plan.is_old(piece):
            spared += [f"{piece.name}-", f"{slug(name)}-"]
            if piece.origin.local and config.common_places:
                spared.append("")  # Every fit depends on it.
    return Pruning(planned, tuple(spared), plan.run.path if plan.run else None)


def preview(plan: Plan) -> list[str]:
    """An input of no files, which makes a dry run list what would go."""
    planned = pruning(plan)
    if not plan.run:
        sizes = {
            piece: sum(path.stat().st_size for path in files)
            for piece, files in planned.unused().items()
        }
        lines = "".join(f"\n  {size_text(size):>9}  {piece}" for piece, size in sizes.items())
        say(f"prune would delete {size_text(sum(sizes.values()))}.{lines}")
    return []


def _files_by_piece() -> dict[str, dict[Path, str]]:
    """For each KIND/NAME.DIGEST, the files that are named after it, with their endings."""
    found: dict[str, dict[Path, str]] = defaultdict(dict)
    for folder in sorted([*Path(PIECES).glob("*/"), *Path(LOGS).glob("*/")]):
        for path in sorted(folder.rglob("*")):
            match = PIECE_FILE.fullmatch(path.as_posix())
            if match and path.is_file() and not path.is_symlink():
                found[match["folder"] + match["name"]][path] = match["ending"]
    return found


def _as_written(key: str, files: dict[Path, str]) -> list[Path]:
    """Those of the files that the piece's job wrote. A name that looks like one proves nothing."""
    seal, log = Path(PIECES, f"{key}.sha256"), Path(LOGS, f"{key}.log")
    logs = [log] if log in files and is_job_log(log) else []
    outputs = [p for p in files if p.is_relative_to(PIECES) and JOB_OUTPUT.fullmatch(files[p])]
    if seal in files and (sealed := read_seal(seal)):
        unchanged = [p for p in outputs if str(p) in sealed and checksum(p) == sealed[str(p)]]
        timestamps = [p for p in outputs if p.name == ".snakemake_timestamp"]
        has_edits = any(str(p) in sealed and p not in unchanged for p in outputs)
        # A later run needs the checksums to see that what stays was edited.
        return [*unchanged, *timestamps, *logs, *([] if has_edits else [seal])]
    has_begun = logs and f"{PIECES}/{key}".encode() in log.read_bytes()
    return [*outputs, *logs] if has_begun or migrate.is_piece(key) else []
