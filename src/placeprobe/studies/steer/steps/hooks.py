"""Reading and editing a name's hidden states as they pass through a model.

Layer L is the input of block L.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from placeprobe.arrays import Floats
from placeprobe.errors import CannotPredictWords
from placeprobe.models.forward import hidden_states
from placeprobe.models.prompts import Prompt, Reply
from placeprobe.models.scorers import AnswerScorer, PassWrapper
from placeprobe.studies.steer.steps.edits import Edit

#: A change takes the layer, the prompt's number, a token's position and its state. It returns what
#: is added to that state, if anything.
Change = Callable[[int, int, int, Floats], Floats | None]


def blocks_of(scorer: AnswerScorer) -> torch.nn.ModuleList:
    count = getattr(scorer.model.config.get_text_config(), "num_hidden_layers", None)
    lists = (each for each in scorer.model.modules() if isinstance(each, torch.nn.ModuleList))
    if not (found := [each for each in lists if len(each) == count]):
        raise CannotPredictWords(
            f"{scorer.name} does not have a separate block for each layer. Steer another model."
        )
    return max(found, key=lambda blocks: sum(weights.numel() for weights in blocks.parameters()))


def _require_layers_enter_blocks(scorer: AnswerScorer, prompt: Prompt) -> None:
    """Refuse a model whose list of blocks holds only a part of each layer."""
    blocks, entering = blocks_of(scorer), []

    def note(block: Any, given: tuple[Any, ...], named: dict[str, Any]) -> None:
        entering.append((given[0] if given else named.get("hidden_states", torch.zeros(0))).clone())

    with ExitStack() as hooks:
        for block in blocks:
            hooks.enter_context(block.register_forward_pre_hook(note, with_kwargs=True))
        states = hidden_states(scorer.model, [list(scorer.statements(prompt)[0].ids)])
    # Recurrent models leave the embeddings out of their states.
    last = [layer.cpu() for layer in states[-3:-1]]
    if len(entering) != len(blocks) or not any(entering[-1].cpu().equal(each) for each in last):
        raise CannotPredictWords(
            f"{scorer.name} does not pass each layer to one block. Steer another model."
        )


def mean_states(scorer: AnswerScorer, prompts: Sequence[Prompt]) -> Floats:
    """Return the mean state of each name's tokens [layers, prompts, width]."""
    _require_layers_enter_blocks(scorer, prompts[0])
    layers, positions = range(len(blocks_of(scorer))), [scorer.name_positions(p) for p in prompts]
    means: dict[int, Floats] = {}
    seen = set()

    def record(layer: int, prompt: int, position: int, state: Floats) -> None:
        if (layer, prompt, position) not in seen:  # A statement may take several passes.
            seen.add((layer, prompt, position))
            if layer not in means:
                means[layer] = np.zeros((len(prompts), len(state)), np.float32)
            means[layer][prompt] += state / len(positions[prompt])

    scorer.reply(prompts, _on_names(scorer, layers, positions, record))
    return np.stack([means[layer] for layer in layers])


def steered(
    scorer: AnswerScorer, prompts: Sequence[Prompt], layer: int, edit: Edit | None, strength: float
) -> list[Reply]:
    if edit is None:
        return scorer.reply(prompts)

    def change(layer: int, prompt: int, position: int, state: Floats) -> Floats:
        return strength * edit(prompt, state)

    positions = [scorer.name_positions(prompt) for prompt in prompts]
    return scorer.reply(prompts, _on_names(scorer, [layer], positions, change))


def _on_names(
    scorer: AnswerScorer, layers: Sequence[int], positions: list[list[int]], change: Change
) -> PassWrapper:
    blocks = blocks_of(scorer)

    def changed(states: Tensor, layer: int, owners: list[int], offset: int) -> Tensor:
        states = states.clone()
        for row, owner in enumerate(owners):
            for position in positions[owner]:
                if 0 <= (column := position - offset) < states.shape[1]:
                    state = states[row, column].float().cpu().numpy()
                    if (added := change(layer, owner, position, state)) is not None:
                        states[row, column] += torch.from_numpy(added).to(states)
        return states

    @contextmanager
    def around(owners: list[int], offset: int) -> Iterator[None]:
        def hook(block: Any, given: tuple[Any, ...], named: dict[str, Any]) -> Any:
            layer = layer_of[block]
            if given:
                return (changed(given[0], layer, owners, offset), *given[1:]), named
            states = changed(named["hidden_states"], layer, owners, offset)
            return given, named | {"hidden_states": states}

        with ExitStack() as hooks:
            for block in layer_of:
                hooks.enter_context(block.register_forward_pre_hook(hook, with_kwargs=True))
            yield

    layer_of = {blocks[layer]: layer for layer in layers}
    return around
