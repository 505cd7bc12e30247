"""Find what `prune` may delete: files that placeprobe wrote, and that are unchanged and unused."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from placeprobe.checksums import checksum
from placeprobe.errors import PlaceprobeError, plain_messages, say
from placeprobe.pieces.recipe import LOGS, PIECES, read_seal
from placeprobe.text import size_text, slug
from placeprobe.workflow import migrate
from placeprobe.workflow.plan import Plan
from placeprobe.workflow.public_files import is_job_log
from placeprobe.workflow.runs import digests_in_use
from placeprobe.workflow.targets import started

#: A piece's files, folders, log and temporary files all start with its name and digest.
PIECE_FILE = re.compile(
    r"results/\w+/(?P<folder>\w+/([\w-]+/)*)\.?"
    rf"(?P<name>[\w-]+\.([0-9a-f]{{12}}|{migrate.DIGEST}))(?P<ending>[./].*)"
)
#: What may follow the digest in a job's output: a suffix, or a path in a folder of checkpoints.
JOB_OUTPUT = re.compile(r"\.(json|npy|parquet|sha256|real\.txt|shuffled\.txt)|(\.partial)?/.*")
TEMPORARY = re.compile(r"\..*\.\d+\.tmp")


@dataclass(frozen=True)
class Pruning:
    """What the `prune` job needs to know about the plan, in a form that can be pickled."""

    planned: set[str]  # the digests of the pieces that the config uses
    spared: tuple[str, ...]  # the beginnings of the names of models whose files are out of reach
    own_run: Path | None  # this run's list of recipes, which does not count as another live run

    def unused(self) -> dict[str, list[Path]]:
        """List the files to delete, by piece. They include the temporary files of killed jobs."""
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
    """Plan every study that may have pieces here, to find out which pieces must be kept.

    If a study has been run and cannot be planned now, its needs are unknown, and that is an error.
    """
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
            # This study has not been run, but `locate` or another study may have made its pieces.
            with suppress(PlaceprobeError):
                study.current()
    elsewhere = (path for paths in plan.stored_elsewhere.values() for path in paths)
    planned = {*plan.recipes, *(path.rpartition(".")[2] for path in elsewhere)}
    # A local model's digest comes from its files. If its disk is not mounted, the paths of its
    # pieces cannot be worked out, so every piece with the model's name is spared.
    spared = []
    for name, piece in plan.stages.all_fetches().items():
        if piece.remote and not plan.is_present(piece):
            spared += [f"{piece.name}-", f"{slug(name)}-"]
            if piece.origin.local and config.common_places:
                spared.append("")  # Every fit depends on this model, so spare everything.
    return Pruning(planned, tuple(spared), plan.run.path if plan.run else None)


def preview(plan: Plan) -> list[str]:
    """Print what would be deleted, in a dry run. As an input function, this returns no files."""
    planned = pruning(plan)
    if not plan.run:
        unused = planned.unused()
        sizes = {piece: sum(path.stat().st_size for path in unused[piece]) for piece in unused}
        lines = "".join(f"\n  {size_text(size):>9}  {piece}" for piece, size in sizes.items())
        say(f"prune would delete {size_text(sum(sizes.values()))}.{lines}")
    return []


def _files_by_piece() -> dict[str, dict[Path, str]]:
    """Group the files by their FOLDER/NAME.DIGEST, and give each with the rest of its name."""
    found: dict[str, dict[Path, str]] = defaultdict(dict)
    for folder in sorted([*Path(PIECES).glob("*/"), *Path(LOGS).glob("*/")]):
        for path in sorted(folder.rglob("*")):
            match = PIECE_FILE.fullmatch(path.as_posix())
            if match and path.is_file() and not path.is_symlink():
                found[match["folder"] + match["name"]][path] = match["ending"]
    return found


def _as_written(key: str, files: dict[Path, str]) -> list[Path]:
    """Select the files that the piece's job wrote, and that nobody has changed since.

    A name proves nothing, since the user may have a file with a similar one. The evidence is the
    piece's checksums or, if the job did not finish, its log.
    """
    seal, log = Path(PIECES, f"{key}.sha256"), Path(LOGS, f"{key}.log")
    logs = [log] if log in files and is_job_log(log) else []
    outputs = [p for p in files if p.is_relative_to(PIECES) and JOB_OUTPUT.fullmatch(files[p])]
    if seal in files and (sealed := read_seal(seal)):
        unchanged = [p for p in outputs if str(p) in sealed and checksum(p) == sealed[str(p)]]
        timestamps = [p for p in outputs if p.name == ".snakemake_timestamp"]
        has_edits = any(str(p) in sealed and p not in unchanged for p in outputs)
        # If an edited file stays, so do the checksums. A later run needs them to notice the edit.
        return [*unchanged, *timestamps, *logs, *([] if has_edits else [seal])]
    has_begun = logs and f"{PIECES}/{key}".encode() in log.read_bytes()
    return [*outputs, *logs] if has_begun or migrate.is_piece(key) else []
