"""The toy model, whose logits are y = b + xW + tanh(xH + d)U.

C is the table of embeddings, and x is the concatenation of the context words' rows of C.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from placeprobe.toy.settings import ToyModel


class Nplm:
    """One independent model for each seed, stacked along the first axis of every parameter."""

    def __init__(self, settings: ToyModel, words: int, seeds: Sequence[int]) -> None:
        width, hidden = settings.context_length * settings.embedding_size, settings.hidden_units
        shapes = {
            "C": (words, settings.embedding_size),
            "H": (width, hidden),
            "d": (hidden,),
            "U": (hidden, words),
            "W": (width, words),
            "b": (words,),
        }
        self.generators = [torch.Generator().manual_seed(seed) for seed in seeds]
        self.parameters: dict[str, Tensor] = {}
        # W is drawn even if it is not used, so that `direct` does not change the other parameters.
        for name, shape in shapes.items():
            drawn = torch.stack([torch.randn(shape, generator=g) for g in self.generators])
            if name != "W" or settings.direct:
                self.parameters[name] = (drawn * settings.initial_scale).requires_grad_()

    @property
    def embeddings(self) -> Tensor:
        """Return the table of embeddings C [seeds, words, embedding size]."""
        return self.parameters["C"]

    def size(self) -> int:
        """Count the parameters of one seed's model."""
        return sum(parameter[0].numel() for parameter in self.parameters.values())

    def logits(self, contexts: Tensor) -> Tensor:
        """Return the logits of the next word [seeds, n, words].

        `contexts` is [n, context length], or [seeds, n, context length] if each seed has its own.
        """
        p = self.parameters
        x = p["C"][torch.arange(len(self.generators))[:, None, None], contexts].flatten(2)
        y = torch.baddbmm(p["b"][:, None], torch.baddbmm(p["d"][:, None], x, p["H"]).tanh(), p["U"])
        return y.baddbmm(x, p["W"]) if "W" in p else y

    def loss(self, examples: Tensor) -> Tensor:
        """Return each seed's mean cross-entropy on examples [..., n, context length + 1]."""
        logits = self.logits(examples[..., :-1])
        targets = examples[..., -1].expand(logits.shape[:2])
        losses = cross_entropy(logits.flatten(0, 1), targets.flatten(), reduction="none")
        return losses.view_as(targets).mean(1)

    def squared_weights(self) -> Tensor:
        """Return the sum that weight decay penalises: all parameters squared, except the biases."""
        weights = (p for name, p in self.parameters.items() if name not in ("b", "d"))
        return torch.stack([p.square().sum() for p in weights]).sum()
