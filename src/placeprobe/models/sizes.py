"""The memory and time that a transformer takes, from its files alone."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, Self

from placeprobe.cost import RATE, TRANSFORMERS, Cost
from placeprobe.models import folders

BATCH_TOKENS = {"cpu": 1024, "mps": 4096, "cuda": 16384}


class Precision(Protocol):
    """The keys of a model's entry that say how it is held."""

    @property
    def dtype(self) -> str: ...
    @property
    def products(self) -> str: ...
    @property
    def max_memory(self) -> int | None: ...
    @property
    def untrained(self) -> bool: ...


@dataclass(frozen=True)
class Sizes:
    """The defaults, BERT's, stand for a model whose files are not at hand."""

    parameters: float = 110e6
    stored_bytes: int = 4  # of each
    states: int = 13
    width: int = 768
    is_causal: bool = False
    is_adapted: bool = False

    @classmethod
    def of(cls, folder: Path) -> Self:
        """From its config.json, and its weights if they are there."""
        config, text = folders.settings(folder), folders.text_settings(folder)
        stored_bytes = 2 if "16" in str(config.get("dtype") or config.get("torch_dtype")) else 4
        states, width = (
            folders.count_states(folder) or cls.states,
            folders.width(folder) or cls.width,
        )
        stored = sum(file.stat().st_size for file in folders.weight_files(folder))
        likely = (12 * width * (states - 1) + text.get("vocab_size", 0)) * width
        is_causal = any(word in str(config.get("architectures")) for word in ("Causal", "LMHead"))
        return cls(stored / stored_bytes or likely, stored_bytes, states, width, is_causal)

    def weights(self, dtype: str) -> float:
        return self.parameters * _bytes(dtype)

    def batch(self, device: str) -> int:
        """Every layer's states, keys and values, and one layer's work."""
        return 4 * BATCH_TOKENS[device] * self.width * (2 * self.states + 30)

    def on_gpu(self, how: Precision) -> float:
        """A batch that does not fit is halved, so a large model is given room for a small one."""
        narrow = 2 * self.parameters if how.products != how.dtype == "float32" else 0
        return self.weights(how.dtype) + narrow + self.batch("mps")

    def cost(self, how: Precision, tokens: float) -> Cost:
        """On the host. The files are mapped, so they count too if their weights are converted."""
        weights = self.weights(how.dtype)
        is_converted = self.stored_bytes != _bytes(how.dtype)
        mapped = self.parameters * self.stored_bytes if is_converted else 0
        if how.max_memory and not (how.untrained or self.is_adapted):  # Those are made whole first.
            weights, mapped = min(weights, how.max_memory), min(mapped, how.max_memory)
        narrow = weights / 2 if how.products != how.dtype == "float32" else 0
        working = min(self.parameters, 12 * self.width**2 * (self.states - 1))
        memory = weights + mapped + narrow + self.batch("cpu")
        return TRANSFORMERS + Cost(memory, 2.5 * working * tokens / RATE + self.parameters / 2e8)


def _bytes(dtype: str) -> int:
    return 4 if dtype == "float32" else 2
