"""Changes to Snakemake's behaviour that its documented interface does not offer.

Each function has a test in tests/workflow/test_snakemake_internals.py. pyproject.toml admits only
the releases of Snakemake on which those have been run.
"""

import logging
from collections.abc import AsyncIterator, Callable, Iterable
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

#: What Snakemake's scheduler logs once it has been sent SIGTERM.
AFTER_SIGTERM = "Will exit after finishing currently running jobs"


def force(workflow: Any, files: Iterable[str]) -> None:
    """Make the jobs that write these files run, if the targets need those files."""
    workflow.dag.forcefiles.update(files)


def after_planning(workflow: Any, action: Callable[[], None]) -> None:
    """Call `action` whenever the jobs have been planned: at the start, and after a checkpoint."""
    workflow.dag.dag_processors.append(SimpleNamespace(process=action))


def forget_listed_files(workflow: Any) -> None:
    """Snakemake lists a folder once while it plans, and would miss the files that appear later."""
    workflow.iocache.deactivate()


def rerun_unfinished_jobs(workflow: Any) -> None:
    """Do as --rerun-incomplete does. A user's own Snakefile has no profile that would set it."""
    workflow.dag_settings.force_incomplete = True


@cache
def ignore_age_of_piece_scripts() -> None:
    """Keep a piece whose script is newer than it, as every script is after an install.

    By default Snakemake would run such a job again. An edit to a script still reruns its jobs,
    because it changes the digest in their paths.
    """
    from snakemake.jobs import Job

    older_outputs = Job.outputs_older_than_script_or_notebook

    async def older_outputs_of_other_jobs(job: Any) -> AsyncIterator[str]:
        if "digest" not in job.rule.wildcard_names:
            async for output in older_outputs(job):
                yield output

    Job.outputs_older_than_script_or_notebook = older_outputs_of_other_jobs


def remove_locks(workflow: Any) -> None:
    """Do as --unlock does."""
    workflow.persistence.cleanup_locks()


def before_locking(workflow: Any, action: Callable[[], None]) -> None:
    """Call `action` when the jobs are known, and before Snakemake looks at its own locks."""
    lock = workflow.persistence.lock

    def act_and_lock() -> Any:
        action()
        # Snakemake removes this folder with the locks in it, as it does at the end of every run.
        Path(workflow.persistence.path, "locks").mkdir(exist_ok=True)
        return lock()

    workflow.persistence.lock = act_and_lock


def skip_backups(workflow: Any, is_replaced_whole: Callable[[str], bool]) -> None:
    """Leave the chosen outputs alone before their job, and after it fails.

    Snakemake copies an output that is marked `update`, and copies it back after a failure. That
    would undo what the user has changed in the meantime, and the copy of a folder that a killed run
    leaves behind would stop the next run.
    """
    persistence = workflow.persistence
    back_up, restore = persistence.backup_output, persistence.restore_output

    def back_up_others(path: Path) -> None:
        if not is_replaced_whole(str(path)):
            back_up(path)

    def restore_others(path: Path) -> bool:
        """True keeps Snakemake from deleting the output."""
        return path.exists() if is_replaced_whole(str(path)) else restore(path)

    persistence.backup_output, persistence.restore_output = back_up_others, restore_others


def on_sigterm(action: Callable[[], None]) -> None:
    """Call `action` when the scheduler acts on SIGTERM. It handles that signal itself."""
    from snakemake.logging import logger

    def notice(record: logging.LogRecord) -> bool:
        if str(record.msg).startswith(AFTER_SIGTERM):
            action()
        return True

    logger.addFilter(notice)


def cap_memory(workflow: Any, megabytes: int) -> None:
    """Limit the memory of a local run's jobs together, unless the user has set a limit.

    A limit in a profile would also shrink what a cluster's jobs ask for.
    """
    if workflow.local_exec and not {"mem", "mem_mb"} & set(workflow.global_resources):
        workflow.register_resource("mem_mb", megabytes)


def lift_rate_limit(workflow: Any) -> None:
    """Remove Snakemake's default limit of 100 jobs a second, which no local run reaches.

    Under a limit, each finished job adds a timer that wakes the scheduler every second.
    """
    limit = workflow.scheduling_settings.max_jobs_per_timespan
    if workflow.local_exec and limit and (limit.max_jobs, limit.timespan) == (100, 1):
        workflow.scheduling_settings.max_jobs_per_timespan = None


def drop_gpu_model_of_cpu_jobs(rule: Any, gpus: Callable[[Any], int]) -> None:
    """Slurm's plugin asks for a GPU in every job that has a `gpu_model`, even a default one."""
    given = rule.resources["gpu_model"]

    def gpu_model(wildcards: Any, **others: Any) -> str | None:
        return given.evaluate(wildcards, **others).value if gpus(wildcards) else None

    rule.resources["gpu_model"] = gpu_model


def workflow_of(workflow_api: Any) -> Any:
    """Return the object that a Snakefile knows as `workflow`, which Snakemake's API hides."""
    return workflow_api._workflow


def planned_jobs(workflow: Any) -> dict[int, Any]:
    """Return the jobs that have run or must run, by the ids that Snakemake's log events use."""
    return {job.jobid: job for job in workflow.dag.needrun_jobs(exclude_finished=False)}


def target_files(workflow: Any) -> list[Path]:
    """List the first output of each job that was asked for, or the inputs of one such as `all`."""
    jobs = workflow.dag.targetjobs
    return [Path(file).absolute() for job in jobs for file in job.output[:1] or job.input]


def positional_arguments(arguments: list[str], on_error: Callable[[str], Any]) -> list[str]:
    """Pick out the arguments that are neither Snakemake's options nor the values of those.

    `on_error` gets the message about a misused option, in place of all of Snakemake's usage text.
    """
    from snakemake.cli import get_argument_parser

    parser = get_argument_parser()
    parser.error = on_error
    known, unknown = parser.parse_known_args(arguments)
    return [*known.targets, *(word for word in unknown if not word.startswith("-"))]
