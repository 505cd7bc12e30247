"""Running a transformer over many sentences with no wasted token."""

import copy
import inspect
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, takewhile
from typing import Any

import torch
from torch import Tensor

from placeprobe.arrays import Floats
from placeprobe.errors import ModelError, reason
from placeprobe.models.running import batch_tokens, device_of, products_of
from placeprobe.models.spans import Span

log = logging.getLogger(__name__)


#: From each layer's states and each name's positions to [layers, sentences, width].
Pool = Callable[[Sequence[Tensor], Sequence[Sequence[int]]], Tensor]


def after_start(model: Any, spans: list[Span], start: int | None) -> list[Span]:
    """Put the start token before a name that opens a causal model's sentence.

    The first position is an attention sink: its state says little but that it is the first.
    """
    if all(span.positions[0] > 0 for span in spans) or not is_causal(model, spans[0].ids[:1] * 2):
        return spans
    if start is None:
        raise ModelError(
            f"{model.name_or_path} has no start token to put before the name. "
            "Begin each context with a word, as in 'In {name}'."
        )
    moved = []
    for span in spans:
        positions = [position + 1 for position in span.positions]
        moved.append(replace(span, ids=[start, *span.ids], positions=positions))
    return moved


def run_batches(
    model: Any, spans: Sequence[Span], pool: Pool
) -> Iterator[tuple[list[int], Floats]]:
    """Pool every layer for every span. A batch holds sentences of one length, so none is padded.

    In a causal model nothing after the name can change it, and what comes before it is the same
    in every sentence. So the end is dropped, and the start is computed once.
    """
    sentences = [span.ids for span in spans]
    skipped, cache, one_off = 0, None, False
    if is_causal(model, max(sentences, key=len)):
        one_off = _omits_embeddings(model, max(sentences, key=len))
        sentences = [span.ids[: span.positions[-1] + 1] for span in spans]
        prefixes = zip(*(span.ids[: span.positions[0]] for span in spans), strict=False)
        shared = list(takewhile(lambda tokens: len(set(tokens)) == 1, prefixes))
        cache = _prefix_cache(model, sentences[0], len(shared))
        skipped = 0 if cache is None else len(shared)

    budget = batch_tokens(model)
    by_length = sorted(range(len(spans)), key=lambda row: len(sentences[row]))
    for length, group in groupby(by_length, key=lambda row: len(sentences[row]) - skipped):
        waiting = list(group)
        while waiting:
            rows = waiting[: max(1, budget // length)]
            positions = [[p - skipped for p in spans[row].positions] for row in rows]
            try:
                ids = [sentences[row][skipped:] for row in rows]
                states = hidden_states(model, ids, cache)
                if one_off:  # Its last layer stands twice, before and after the final norm.
                    states = (_embeddings(model, ids), *states[:-2], states[-1])
                vectors = pool(states, positions).cpu()
            except torch.OutOfMemoryError:
                if len(rows) == 1:
                    raise ModelError(
                        "One sentence does not fit in the GPU's memory. "
                        "Set the model's `dtype: bfloat16`, or `device: cpu`."
                    ) from None
                budget = len(rows) // 2 * length
                log.warning("Out of GPU memory: going on with batches of %d tokens.", budget)
                continue
            del waiting[: len(rows)]
            yield rows, vectors.numpy()


@torch.no_grad()
def hidden_states(model: Any, ids: list[list[int]], cache: Any = None) -> tuple[Tensor, ...]:
    """Each layer's states [sentences, tokens, width], after the prefix in `cache` if given."""
    options = {}
    if cache is not None:
        cache = copy.deepcopy(cache)
        cache.batch_repeat_interleave(len(ids))
        options = {cache_name(model): cache, "use_cache": True}
    tokens = torch.tensor(ids, device=device_of(model))
    try:
        states = model(input_ids=tokens, output_hidden_states=True, **options).hidden_states
        shapes = {tuple(layer.shape[:-1]) for layer in states}
        if len(shapes) > 1 or len(min(shapes)) != 2 or min(shapes) < tuple(tokens.shape):
            raise ValueError("its layers do not each hold one state for each token")
    except Exception as error:  # Any of hundreds of classes, or the model's own code.
        if isinstance(error, torch.OutOfMemoryError) or "MPS backend out of memory" in str(error):
            raise torch.OutOfMemoryError(str(error)) from None
        cure = "Compute its vectors in its own way, and give them as an .npz file."
        if any(weights.is_meta for weights in model.parameters()):
            cure = (
                "It may need all its weights at hand: drop its `max_memory`, or give it more GPUs."
            )
        raise ModelError(
            f"{model.name_or_path} gives no hidden states for a plain text: {reason(error)}. {cure}"
        ) from error
    return states


def is_causal(model: Any, sentence: list[int]) -> bool:
    """Whether other later tokens leave the earlier states as they are. Configs do not reliably say.

    A mixture of experts batches its tokens by expert, so there they change the rounding. That
    passes only if it is also nothing beside what the earlier tokens do to the later states.
    """
    if len(sentence) < 2:
        return False
    half, other = len(sentence) // 2, [abs(token - 1) for token in sentence]

    def states(ids: list[int]) -> Tensor:
        return hidden_states(model, [ids])[-1][0].float()

    plain = states(sentence)
    backward = change(plain[:half], states(sentence[:half] + other[half:])[:half])
    if not 0 < backward <= tolerance(model):
        return backward == 0
    return backward < change(plain[half:], states(other[:half] + sentence[half:])[half:]) / 20


def change(before: Tensor, after: Tensor) -> float:
    return 0.0 if torch.equal(before, after) else float((after - before).norm() / before.norm())


def tolerance(model: Any) -> float:
    """The relative change that rounding can explain."""
    return max(1e-4, 4 * torch.finfo(products_of(model)).eps)


def _omits_embeddings(model: Any, sentence: list[int]) -> bool:
    """Whether state 0 has seen earlier tokens, as in Mamba and RWKV: it is then the first layer."""
    other = [abs(sentence[0] - 1), *sentence[1:]]
    first, second = (hidden_states(model, [ids])[0][0, 1] for ids in (sentence, other))
    return not torch.equal(first, second)


@torch.no_grad()
def _embeddings(model: Any, ids: list[list[int]]) -> Tensor:
    return model.get_input_embeddings()(torch.tensor(ids, device=device_of(model)))


@torch.no_grad()
def _prefix_cache(model: Any, sentence: list[int], length: int) -> Any:
    """The keys and values of the first tokens, if going on from them equals a whole pass."""
    if length == 0:
        return None
    try:
        prefix = torch.tensor([sentence[:length]], device=device_of(model))
        cache = getattr(model(input_ids=prefix, use_cache=True), cache_name(model))
        resumed = hidden_states(model, [sentence[length:]] * 2, cache)[-1][1].float()
        whole = hidden_states(model, [sentence])[-1][0, length:].float()
        if change(whole, resumed) <= tolerance(model):
            return cache
    except (AttributeError, TypeError, RuntimeError, ValueError):
        pass
    log.info("This model cannot go on from a stored prefix, so each sentence runs whole.")
    return None


def cache_name(model: Any) -> str:
    """It differs between releases of transformers, and in models that bring their own code."""
    return "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"
