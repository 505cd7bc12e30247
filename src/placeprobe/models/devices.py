"""Choose a device, and share a machine's GPUs among jobs by means of file locks."""

import math
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain, combinations
from pathlib import Path

import torch
from filelock import BaseFileLock, FileLock, Timeout

from placeprobe.checksums import digest
from placeprobe.cost import GPU_PROCESS, GPU_WEIGHT_FRACTION
from placeprobe.errors import ConfigError, VisibleWarning, reason, warn
from placeprobe.models.sizes import gpus_hold

#: Each GPU's memory is divided into this many equal shares, with a lock file for each.
SHARES = 8

#: Maps the index of each GPU that a job uses to the number of shares that it takes there.
Claim = dict[int, int]


@contextmanager
def reserve_devices(
    device: str, memory: float | None = None, weights: float = 0, layer: float = 0
) -> Iterator[list[torch.device]]:
    """Wait until the job's GPU memory is free, reserve it, and yield the devices to use.

    `memory` is the bytes that the job needs, and `weights` the part of that for a model's weights.
    The job gets several GPUs only if no single one holds the weights, which can be split between
    layers of `layer` bytes. Without `memory`, it gets all of the first GPU. Without a usable GPU,
    it gets the CPU.

    Jobs wait here rather than in Snakemake's scheduler, so that they can import libraries and
    read their inputs while a GPU is busy.
    """
    if device in ("auto", "mps") and torch.backends.mps.is_available():
        with reserve(["mps"], [{0: SHARES}]):
            yield [torch.device("mps")]
        return
    if device == "mps":
        raise ConfigError("torch sees no MPS device (Apple's GPU). Set `device: auto`.")
    with ExitStack() as stack:
        gpus = []
        if names := _visible_gpus(device):
            try:
                properties = map(torch.cuda.get_device_properties, range(len(names)))
                sizes = [gpu.total_memory for gpu in properties]
                options = [{0: SHARES}]
                if memory:
                    options = claims(sizes, memory + GPU_PROCESS, weights, layer)
                claim = stack.enter_context(reserve(names, options))
                torch.ones(1, device=f"cuda:{min(claim)}").sum().item()  # Test that it works.
                stack.enter_context(torch.cuda.device(min(claim)))
                stack.callback(torch.cuda.empty_cache)
                gpus = [torch.device("cuda", index) for index in claim]
            except (RuntimeError, AssertionError) as error:
                stack.close()
                _report_unusable(error, required=device == "cuda")
        yield gpus or [torch.device("cpu")]


def claims(sizes: list[int], memory: float, weights: float, layer: float = 0) -> list[Claim]:
    """Return every way to fit a job on as few GPUs as possible, given their sizes in bytes.

    If all the GPUs together are too small for the weights, the job claims them all.
    """
    if weights <= GPU_WEIGHT_FRACTION * max(sizes):
        enough = min(max(memory, weights / GPU_WEIGHT_FRACTION), max(sizes))
        gpus = [gpu for gpu, size in enumerate(sizes) if size >= enough]
        return [{gpu: min(SHARES, math.ceil(SHARES * memory / sizes[gpu]))} for gpu in gpus]
    for count in range(2, len(sizes)):
        groups = combinations(range(len(sizes)), count)
        fitting = [g for g in groups if gpus_hold([sizes[i] for i in g], weights, layer)]
        if fitting:
            return [dict.fromkeys(group, SHARES) for group in fitting]
    return [dict.fromkeys(range(len(sizes)), SHARES)]


@contextmanager
def reserve(names: list[str], options: list[Claim]) -> Iterator[Claim]:
    """Wait until one of the claims can be met, preferring the emptiest GPUs, and hold its shares.

    The shares are file locks, so a process that dies releases them. Among jobs that want the same
    GPUs, only one tries at a time, so that small jobs cannot keep a large one waiting for ever.
    """
    # Slurm gives each job its own GPUs, but may number each job's from 0, so jobs share no locks.
    owner = os.environ.get("SLURM_JOB_ID", "local")
    folder = Path(tempfile.gettempdir(), f"placeprobe-{os.getuid()}")
    folder.mkdir(exist_ok=True)

    def lock(*key: object) -> BaseFileLock:
        return FileLock(folder / f"{digest([owner, *key])[:16]}.lock")

    wanted = sorted({gpu for option in options for gpu in option})
    shares = {gpu: [lock(names[gpu], share) for share in range(SHARES)] for gpu in wanted}
    try:
        with lock([names[gpu] for gpu in wanted]):
            while not (claim := _try_claims(shares, options)):
                time.sleep(0.02)
        yield claim
    finally:
        for each in chain(*shares.values()):
            each.release()


def _try_claims(shares: dict[int, list[BaseFileLock]], options: list[Claim]) -> Claim:
    """Lock the shares of a claim that can be met now, and return it. Return {} if none can."""
    for each in chain(*shares.values()):
        with suppress(Timeout):
            each.acquire(blocking=False)
    free = {gpu: [each for each in locks if each.is_locked] for gpu, locks in shares.items()}
    possible = [way for way in options if all(len(free[gpu]) >= n for gpu, n in way.items())]
    claim = max(possible, key=lambda way: sum(len(free[gpu]) for gpu in way), default={})
    for gpu, locks in free.items():
        for each in locks[claim.get(gpu, 0) :]:
            each.release()
    return claim


def _report_unusable(error: Exception, required: bool) -> None:
    """Raise an error if a GPU was `required`, and otherwise warn that the CPU is used.

    torch also counts a GPU whose driver is too old, or for which its build has no kernels.
    """
    problem = f"torch sees a GPU, but cannot use it: {reason(error)}."
    advice = "Install a build of torch that supports this GPU and its driver"
    if "busy" in problem or "out of memory" in problem:
        advice = "Stop the other programs on the GPU, or with `device: cuda` add --resources gpu=1"
        problem += "" if required else f" {advice}."
    if required:
        raise ConfigError(f"{problem} {advice}, or set `device: cpu`.") from None
    warn(f"{problem} The CPU is used.", VisibleWarning)


def _visible_gpus(device: str) -> list[str]:
    """Return a name for each GPU that torch sees, on which all processes agree."""
    count = 0 if device == "cpu" else torch.cuda.device_count()
    if device == "cuda" and not count:
        raise ConfigError(
            "A GPU was asked for, but torch sees none. Install a CUDA build of torch, "
            "or run without the gpu profile and `device: cuda`."
        )
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return visible.split(",")[:count] if visible else [str(index) for index in range(count)]
