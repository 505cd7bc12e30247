"""Choosing a device, and sharing a machine's GPUs among jobs."""

import math
import os
import tempfile
import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import combinations
from pathlib import Path

import torch
from filelock import BaseFileLock, FileLock, Timeout

from placeprobe.checksums import digest
from placeprobe.cost import FOR_WEIGHTS, GPU_PROCESS
from placeprobe.errors import Caution, ConfigError, reason

#: A GPU's memory is lent in so many parts.
SHARES = 8

#: For each of some GPUs, by its position, a number of its shares.
Claim = dict[int, int]


@contextmanager
def leased(
    device: str, memory: float | None = None, weights: float = 0
) -> Iterator[list[torch.device]]:
    """Where a job runs that needs so many bytes: one device, or several GPUs if none holds its
    `weights`. Without `memory`, it takes all of the first GPU.

    Jobs queue here and not in the scheduler, so they import and read while a GPU is busy.
    """
    if _takes_mps(device):
        with granted(["mps"], [{0: SHARES}]):
            yield [torch.device("mps")]
        return
    with ExitStack() as stack:
        gpus = []
        if names := _visible_gpus(device):
            try:
                sizes = [
                    torch.cuda.get_device_properties(i).total_memory for i in range(len(names))
                ]
                ways = claims(sizes, memory + GPU_PROCESS, weights) if memory else [{0: SHARES}]
                claim = stack.enter_context(granted(names, ways))
                torch.ones(1, device=f"cuda:{min(claim)}").sum().item()
                stack.enter_context(torch.cuda.device(min(claim)))
                stack.callback(torch.cuda.empty_cache)
                gpus = [torch.device("cuda", index) for index in claim]
            except (RuntimeError, AssertionError) as error:
                stack.close()
                _report_unusable(error, demanded=device == "cuda")
        yield gpus or [torch.device("cpu")]


def claims(sizes: list[int], memory: float, weights: float) -> list[Claim]:
    """The ways to hold a job on the fewest GPUs of these sizes. If none does, the nearest."""
    if weights <= FOR_WEIGHTS * max(sizes):
        enough = min(max(memory, weights / FOR_WEIGHTS), max(sizes))
        gpus = [gpu for gpu, size in enumerate(sizes) if size >= enough]
        return [{gpu: min(SHARES, math.ceil(SHARES * memory / sizes[gpu]))} for gpu in gpus]
    for count in range(2, len(sizes)):
        sets = combinations(range(len(sizes)), count)
        if holding := [
            each for each in sets if FOR_WEIGHTS * sum(sizes[i] for i in each) >= weights
        ]:
            return [dict.fromkeys(each, SHARES) for each in holding]
    return [dict.fromkeys(range(len(sizes)), SHARES)]


@contextmanager
def granted(names: list[str], ways: list[Claim]) -> Iterator[Claim]:
    """Wait for one of the claims, on the emptiest GPUs. A process that dies gives its shares back.

    Of the jobs that want the same GPUs, one gathers at a time. So small ones cannot overtake a
    large one for ever.
    """
    # Slurm gives each job its own GPUs, and may call the first of each job 0.
    owner = os.environ.get("SLURM_JOB_ID", "local")
    folder = Path(tempfile.gettempdir(), f"placeprobe-{os.getuid()}")
    folder.mkdir(exist_ok=True)

    def lock(*key: object) -> BaseFileLock:
        return FileLock(folder / f"{digest([owner, *key])[:16]}.lock")

    wanted = sorted({gpu for way in ways for gpu in way})
    shares = {gpu: [lock(names[gpu], share) for share in range(SHARES)] for gpu in wanted}
    try:
        with lock([names[gpu] for gpu in wanted]):
            while not (claim := _take(shares, ways)):
                time.sleep(0.02)
        yield claim
    finally:
        for locks in shares.values():
            for each in locks:
                each.release()


def _take(shares: dict[int, list[BaseFileLock]], ways: list[Claim]) -> Claim:
    """Hold the locks of a claim that can be met, or none."""
    for locks in shares.values():
        for each in locks:
            with suppress(Timeout):
                each.acquire(blocking=False)
    free = {gpu: [each for each in locks if each.is_locked] for gpu, locks in shares.items()}
    possible = [way for way in ways if all(len(free[gpu]) >= n for gpu, n in way.items())]
    claim = max(possible, key=lambda way: sum(len(free[gpu]) for gpu in way), default={})
    for gpu, locks in free.items():
        for each in locks[claim.get(gpu, 0) :]:
            each.release()
    return claim


def _takes_mps(device: str) -> bool:
    has_mps = device in ("auto", "mps") and torch.backends.mps.is_available()
    if device == "mps" and not has_mps:
        raise ConfigError(
            "`device: mps` needs Apple's GPU, and torch sees none. Set `device: auto`."
        )
    return has_mps


def _report_unusable(error: Exception, demanded: bool) -> None:
    """torch also counts a GPU whose driver is too old, or for which its build has no kernels."""
    problem = f"torch sees a GPU, but cannot use it: {reason(error)}."
    cure = "Install a build that suits it"
    if "busy" in problem or "out of memory" in problem:
        cure = "End the other programs on it, or with `device: cuda` add --resources gpu=1"
        problem += "" if demanded else f" {cure}."
    if demanded:
        raise ConfigError(f"{problem} {cure}, or set `device: cpu`.") from None
    warnings.warn(f"{problem} The CPU is used.", Caution, stacklevel=1)


def _visible_gpus(device: str) -> list[str]:
    count = 0 if device == "cpu" else torch.cuda.device_count()
    if device == "cuda" and not count:
        raise ConfigError(
            "A GPU was asked for, but torch sees none. Install a CUDA build of torch, "
            "or run without the gpu profile and `device: cuda`."
        )
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return visible.split(",")[:count] if visible else [str(index) for index in range(count)]
