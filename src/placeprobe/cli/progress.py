"""How far a run has come, from Snakemake's log records and the recipes' costs."""

import logging
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from placeprobe.cli.forecast import START
from placeprobe.pieces.recipe import GPU_GAIN
from placeprobe.workflow.plan import Plan

#: What a job does, by the folder of its piece.
STAGES = {
    "places": "Reading places",
    "availability": "Fetching models",
    "models": "Fetching models",
    "parameters": "Counting parameters",
    "vectors": "Embedding names",
    "averages": "Embedding names",
    "answers": "Asking",
    "spelt": "Asking",
    "probes": "Fitting probes",
    "rematches": "Fitting probes",
    "similarity": "Measuring distances",
    "geometry": "Measuring distances",
}
REPORTING = "Writing the results"
#: Snakemake fits these short jobs in at any time, so they do not show how far a run has come.
INCIDENTAL = {STAGES["places"], STAGES["similarity"], REPORTING}
#: In seconds: what a job that writes results is taken to cost.
REPORT = 5.0
#: Until jobs of a stage have run for about so many seconds, its estimates are mostly trusted.
TRUST = 30.0


@dataclass
class Job:
    stage: str
    seconds: float  # as estimated
    began: float | None = None
    took: float | None = None

    @property
    def is_running(self) -> bool:
        return self.began is not None and self.took is None


@dataclass(frozen=True)
class Standing:
    stage: str
    done: int
    jobs: int
    share: float  # of the work
    seconds_left: float


class Progress(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.jobs: dict[int, Job] = {}
        self.targets: list[Path] | None = None  # None until a real run has its graph
        self.failed: list[tuple[str, str]] = []  # each one's rule and log
        self.is_interrupted = False
        self.was_stopped_early = False  # by SIGTERM, before the first job
        self.plan: Plan | None = None

    @property
    def is_terminated(self) -> bool:
        return self.was_stopped_early or bool(self.plan and self.plan.is_terminated)

    def watch(self, plan: Plan) -> None:
        self.plan = plan
        dag, jobs = plan.workflow.dag, {}
        for job in (job for job in dag.needrun_jobs() if not job.is_norun):
            stage, seconds = REPORTING if job.output else job.rule.name, REPORT
            if recipe := plan.recipes.get(job.wildcards.get("digest")):
                needs = recipe.needs
                stage = STAGES.get(recipe.folder, f"Running {job.rule.name}")
                seconds = START + needs.cost.seconds / (GPU_GAIN if needs.gpu else 1)
            jobs[dag.jobid(job)] = Job(stage, seconds)
        self.jobs = jobs | {key: job for key, job in self.jobs.items() if job.began}
        files = (file for job in dag.targetjobs for file in job.output[:1] or job.input)
        self.targets = [Path(file).absolute() for file in files]

    def emit(self, record: logging.LogRecord) -> None:
        fields: dict[str, Any] = vars(record)
        event, job = (
            fields.get("event"),
            self.jobs.get(fields.get("jobid", fields.get("job_id", -1))),
        )
        if event == "job_info" and job:
            job.began = time.monotonic()
        elif event == "job_finished" and job:
            job.took = time.monotonic() - (job.began or time.monotonic())
        elif event in ("job_error", "group_error"):
            for each in fields.get("job_error_info", [fields]):
                self.failed.append((each["rule_name"], "".join(each["log"][:1])))
        elif str(record.msg).startswith("Terminating processes on user request"):
            self.is_interrupted = True

    def standing(self) -> Standing:
        return standing(list(self.jobs.values()), time.monotonic())


def standing(jobs: list[Job], now: float) -> Standing:
    """Each stage's estimates are scaled by how long its finished jobs really took."""
    estimated: dict[str, float] = defaultdict(float)
    measured: dict[str, float] = defaultdict(float)
    for job in jobs:
        if job.took is not None:
            estimated[job.stage] += job.seconds
            measured[job.stage] += job.took
    spent, left = sum(measured.values()), []
    for job in (job for job in jobs if job.took is None):
        whole = job.seconds * (TRUST + measured[job.stage]) / (TRUST + estimated[job.stage])
        so_far = now - job.began if job.began else 0
        spent += so_far
        left.append(max(whole - so_far, 0.2 * so_far))  # One that is overdue is not all but done.
    running = [job for job in jobs if job.is_running]
    return Standing(
        stage=_stage(jobs) if running else "",
        done=len(jobs) - len(left),
        jobs=len(jobs),
        share=spent / (spent + sum(left)) if left else 1.0,
        seconds_left=max(sum(left) / max(len(running), 1), max(left, default=0)),
    )


def _stage(jobs: list[Job]) -> str:
    """That of the longest running job. While the main work is unfinished, it is a main stage."""
    main = [job for job in jobs if job.stage not in INCIDENTAL]
    if all(job.took is not None for job in main):
        main = jobs
    if running := [job for job in main if job.is_running]:
        return max(running, key=lambda job: job.seconds).stage
    begun = [job for job in main if job.began]
    return max(begun, key=lambda job: job.began or 0).stage if begun else "Starting"
