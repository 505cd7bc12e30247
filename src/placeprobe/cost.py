"""Estimates of a job's memory and time. benchmarks/memory.py compares them with real jobs."""

from dataclasses import dataclass

#: Time estimates assume one core that multiplies float32 matrices at this many operations a second.
FLOPS = 90e9


@dataclass(frozen=True)
class Cost:
    """The estimated peak memory and running time of some work. Costs can be added."""

    memory: float = 0  # bytes at the peak
    seconds: float = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.memory + other.memory, self.seconds + other.seconds)


#: The cost of importing each of these libraries.
SCIKIT_LEARN, TORCH, TRANSFORMERS = Cost(150e6, 1), Cost(400e6, 2), Cost(700e6, 6)
#: The bytes that any process using CUDA occupies on the GPU. It takes as many again on the host.
GPU_PROCESS = 1.5e9
#: The fraction of a GPU's memory that a model's weights may fill.
GPU_WEIGHT_FRACTION = 0.85
