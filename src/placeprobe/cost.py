"""What a job is expected to take. benchmarks/memory.py holds these guesses against real jobs."""

from dataclasses import dataclass

#: Times are those of one core that multiplies float32 matrices at this many operations a second.
RATE = 90e9


@dataclass(frozen=True)
class Cost:
    memory: float = 0  # bytes at the peak
    seconds: float = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.memory + other.memory, self.seconds + other.seconds)


#: Loading these libraries.
SCIKIT_LEARN, TORCH, TRANSFORMERS = Cost(150e6, 1), Cost(400e6, 2), Cost(700e6, 6)
#: In bytes: what a process that uses CUDA holds on the GPU, and again on the host.
GPU_PROCESS = 1.5e9
#: The share of a GPU that a model's weights may fill.
FOR_WEIGHTS = 0.85
