"""Pool the hidden states of a name's tokens into one vector."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

#: The positions that each kind of pooling averages. For "end", the caller gives a single position,
#: that of the last token of the context.
POOLED_TOKENS = {"mean": slice(None), "first": slice(1), "last": slice(-1, None), "end": slice(1)}


def pool(states: Sequence[Tensor], positions: Sequence[Sequence[int]], pooling: str) -> Tensor:
    """Pool each layer's states [sentences, tokens, width] to float32 [layers, sentences, width].

    `positions` lists the name's tokens in each sentence. A layer that is narrower than the others
    is padded with NaN. To keep the two apart, any NaN that the model computed becomes infinity.
    """
    weights = torch.zeros(len(positions), 1, states[0].shape[1])
    for row, tokens in enumerate(positions):
        chosen = tokens[POOLED_TOKENS[pooling]]
        weights[row, 0, chosen] = 1 / len(chosen)
    first = states[0].device
    weights = weights.to(first)
    pooled = [(weights.to(layer.device) @ layer.float())[:, 0].to(first) for layer in states]
    pooled = [layer.where(layer.isfinite(), torch.inf) for layer in pooled]
    width = max(layer.shape[1] for layer in pooled)
    return torch.stack([pad(each, (0, width - each.shape[1]), value=torch.nan) for each in pooled])
