"""Choosing a device, and sharing a machine's GPUs among jobs."""

import os
import tempfile
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from filelock import FileLock, Timeout

from placeprobe.errors import Caution, ConfigError, reason
from placeprobe.text import slug


@contextmanager
def leased(device: str, first_only: bool = False) -> Iterator[torch.device]:
    """The device for "auto", "cpu" or "cuda". A GPU is held by one process at a time.

    Jobs queue here and not in the scheduler, so they import and read while a GPU is busy.
    """
    if gpus := _visible_gpus(device):
        with first_free(gpus[:1] if first_only else gpus) as index:
            if _works(index, demanded=device == "cuda"):
                with torch.cuda.device(index):
                    try:
                        yield torch.device("cuda", index)
                    finally:
                        torch.cuda.empty_cache()
                return
    yield torch.device("cpu")


@contextmanager
def first_free(names: list[str]) -> Iterator[int]:
    """Wait for one of the named locks and give its position. A process that dies frees it."""
    folder = Path(tempfile.gettempdir()) / f"placeprobe-{os.getuid()}"
    folder.mkdir(exist_ok=True)
    # Slurm gives each job its own GPUs, and may call the first of each job 0.
    owner = os.environ.get("SLURM_JOB_ID", "local")
    while True:
        for index, name in enumerate(names):
            try:
                held = FileLock(folder / f"{owner}-{slug(name)}.lock").acquire(blocking=False)
            except Timeout:
                continue
            with held:
                yield index
            return
        time.sleep(0.02)


def _works(index: int, demanded: bool) -> bool:
    """torch also counts a GPU whose driver is too old, or for which its build has no kernels."""
    try:
        return bool(torch.ones(1, device=f"cuda:{index}").sum())
    except (RuntimeError, AssertionError) as error:
        problem = f"torch sees a GPU, but cannot use it: {reason(error)}."
    if demanded:
        raise ConfigError(f"{problem} Install a build that suits it, or set `device: cpu`.")
    warnings.warn(f"{problem} The CPU is used.", Caution, stacklevel=1)
    return False


def _visible_gpus(device: str) -> list[str]:
    count = 0 if device == "cpu" else torch.cuda.device_count()
    if device == "cuda" and not count:
        raise ConfigError(
            "A GPU was asked for, but torch sees none. Install a CUDA build of torch, "
            "or run without the gpu profile and `device: cuda`."
        )
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return visible.split(",")[:count] if visible else [str(index) for index in range(count)]
