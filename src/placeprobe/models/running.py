"""Putting a model where it runs: on one device, or spread over GPUs, memory and disk."""

import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import psutil
import torch

from placeprobe.errors import Caution, ModelError
from placeprobe.memory import usable_memory
from placeprobe.models.devices import leased
from placeprobe.models.matmul import narrows_products, speed_up
from placeprobe.models.sizes import Precision, Sizes
from placeprobe.text import size_text


@contextmanager
def placed(load: Callable[..., Any], sizes: Sizes, how: Precision, device: str) -> Iterator[Any]:
    """The model on leased devices, for inference. `load` takes `from_pretrained`'s arguments."""
    weights, batch = sizes.weights(how.dtype), sizes.batch("cuda")
    with (
        leased(device, sizes.on_gpu(how), spreads=True) as devices,
        tempfile.TemporaryDirectory() as disk,
    ):
        first = devices[0]
        gpus = {d.index: torch.cuda.mem_get_info(d)[1] - batch for d in devices if d.type == "cuda"}
        overflows = bool(gpus) and 0 < sum(gpus.values()) < weights
        if overflows or (first.type == "cpu" and not how.max_memory and weights > usable_memory()):
            _warn_of_size(weights, first)
        try:
            if len(devices) > 1 or overflows or (how.max_memory and first.type != "mps"):
                host = how.max_memory or psutil.virtual_memory().available // 2
                room = {"max_memory": gpus | {"cpu": int(host)}, "offload_folder": disk}
                model = load(device_map="auto", **room)
            else:
                model = load().to(first)
                narrow = how.dtype == "float32" and narrows_products(how.products, first)
                speed_up(model, narrow)
                model.products = torch.bfloat16 if narrow else model.dtype
            yield model
        except torch.OutOfMemoryError:
            raise ModelError(
                "The model does not fit in the GPU's free memory. Set its `dtype: bfloat16`, end "
                "other programs that use the GPU, or set `device: cpu`."
            ) from None
        for tensor in model.parameters():  # The next job gets the GPU before this one has ended.
            tensor.data = tensor.data.new_empty(0)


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


def _warn_of_size(weights: float, device: torch.device) -> None:
    problem = f"The model's weights take {size_text(int(weights))}, more than"
    if device.type == "cpu":
        problem += " this machine's memory. If the job is killed, set its `max_memory` or"
    else:
        problem += " the GPUs hold, so some wait on the host, which is slow. Set `gpu_gb`, or its"
    warnings.warn(f"{problem} `dtype: bfloat16`.", Caution, stacklevel=1)
