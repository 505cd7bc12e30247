"""Putting a model where it runs: on one device, or spread over GPUs, memory and disk."""

import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import psutil
import torch

from placeprobe.cost import FOR_WEIGHTS
from placeprobe.errors import Caution, ConfigError, ModelError
from placeprobe.memory import usable_memory
from placeprobe.models.devices import leased
from placeprobe.models.matmul import narrows_products, speed_up
from placeprobe.models.sizes import BATCH_TOKENS, Precision, Sizes
from placeprobe.text import size_text


@contextmanager
def placed(load: Callable[..., Any], sizes: Sizes, how: Precision, device: str) -> Iterator[Any]:
    """The model on leased devices, for inference. `load` takes `from_pretrained`'s arguments."""
    weights = sizes.weights(how.dtype)
    with (
        leased(device, weights + sizes.batch("cuda", how.dtype), weights) as devices,
        tempfile.TemporaryDirectory() as disk,
    ):
        first, room = devices[0], _room(devices, weights, how.max_memory)
        try:
            if room:
                model = load(device_map="auto", max_memory=room, offload_folder=disk)
            else:
                model = load().to(first)
            if first.type != "cpu" and any(t.is_meta or t.is_cpu for t in model.parameters()):
                _warn(weights, "the GPUs hold, so some wait on the host. Give it more, or set its")
            narrow = narrows_products(how.products, first)
            speed_up(model, narrow)
            model.products = torch.bfloat16 if narrow else model.dtype
            model.batch_tokens = sizes.batch_tokens(first.type, how.dtype)
            yield model
        except torch.OutOfMemoryError:
            raise ModelError(
                "The model does not fit in the GPU's free memory. Set its `dtype: bfloat16`, end "
                "other programs that use the GPU, or set `device: cpu`."
            ) from None
        for tensor in model.parameters():  # The next job gets the GPU before this one has ended.
            tensor.data = tensor.data.new_empty(0)


def _room(devices: list[torch.device], weights: float, host: int | None) -> dict[Any, int] | None:
    """accelerate's `max_memory`, or None if the weights go whole to one device."""
    kind, limits_host = devices[0].type, bool(host and host < weights)
    if kind == "cuda":
        sizes = {gpu.index: torch.cuda.get_device_properties(gpu).total_memory for gpu in devices}
        gpus: dict[Any, int] = {index: int(FOR_WEIGHTS * size) for index, size in sizes.items()}
        if len(gpus) == 1 and weights <= sum(gpus.values()) and not limits_host:
            return None
        return gpus | {"cpu": host or psutil.virtual_memory().available // 2}
    if limits_host and kind == "mps":
        raise ConfigError("max_memory: Apple's GPU needs all the weights. Set `device: cpu`.")
    if not limits_host and weights > usable_memory():
        _warn(weights, "this machine's memory. If the job is killed, set its `max_memory` or")
    return {"cpu": host} if host and limits_host else None


def batch_tokens(model: Any) -> int:
    return getattr(model, "batch_tokens", None) or BATCH_TOKENS.get(device_of(model).type, 1024)


def device_of(model: Any) -> torch.device:
    """Weights that wait on the disk or the host are on no device."""
    devices = (tensor.device for tensor in model.parameters() if not tensor.is_meta)
    return next(devices, torch.device("cpu"))


def products_of(model: Any) -> torch.dtype:
    return getattr(model, "products", model.dtype)


def notes_on(model: Any) -> dict[str, str]:
    """For the reports, which say what made each piece."""
    narrow = " with bfloat16 products" if products_of(model) != model.dtype else ""
    return {"device": device_of(model).type + narrow}


def _warn(weights: float, more_than: str) -> None:
    problem = f"The model's weights take {size_text(int(weights))}, more than {more_than}"
    warnings.warn(f"{problem} `dtype: bfloat16`.", Caution, stacklevel=1)
