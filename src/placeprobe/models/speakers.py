"""Asking a language model which of some answers best completes a statement."""

import copy
import math
import unicodedata
import warnings
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import torch
from torch import Tensor

from placeprobe.arrays import slices
from placeprobe.errors import CannotPredictWords, Caution, ModelError
from placeprobe.models import forward
from placeprobe.models.loading import Checkpoint
from placeprobe.models.prompts import Prompt, Reply
from placeprobe.models.running import batch_tokens, device_of
from placeprobe.models.search import Branch, Query, Search, Statement, with_endings
from placeprobe.models.sizes import Precision
from placeprobe.models.spans import as_chat, is_blank, spans_between, unknown_id
from placeprobe.text import bare

#: Wraps each pass, given its rows' prompts by number, and the position of its first token.
Around = Callable[[list[int], int], AbstractContextManager[Any]]

#: The prompts that are searched together, and the queries that they make in each round.
PROMPTS, QUERIES = 1024, 128


def untouched(owners: list[int], offset: int) -> AbstractContextManager[None]:
    return nullcontext()


@dataclass(frozen=True)
class Prefixes:
    """The keys and values of how each search's statements all begin."""

    length: int = 0
    cache: Any = None


class Speaker(ABC):
    def __init__(self, checkpoint: Checkpoint, model: Any) -> None:
        self.name, self.tokenizer, self.model = checkpoint.name, checkpoint.tokenizer, model
        self.limit, self.device = checkpoint.max_tokens(model.base_model), device_of(model)
        self.vocabulary = len(model.get_input_embeddings().weight)
        self.unknown, self.has_warned = unknown_id(self.tokenizer), False
        # A token's logits take more room than its states.
        self.budget = batch_tokens(self.model) * 2**15 // max(self.vocabulary, 2**15)

    @abstractmethod
    def statements(self, prompt: Prompt) -> list[Statement]:
        """One for each answer."""

    @abstractmethod
    def query(self, statement: Statement, done: int) -> Query: ...

    @abstractmethod
    def name_positions(self, prompt: Prompt) -> list[int]:
        """Of a name that comes before the answer."""

    def settle(self, searches: dict[int, Search], around: Around) -> dict[int, float]:
        """Finish the searches. Give each one's log-probability."""
        self._search(searches, around, Prefixes())
        return {number: -search.loss for number, search in searches.items()}

    @torch.no_grad()
    def reply(self, prompts: Sequence[Prompt], around: Around = untouched) -> list[Reply]:
        replies = []
        for part in slices(len(prompts), PROMPTS):
            numbers = range(len(prompts))[part]
            searches = {n: Search(self._checked(prompts[n]), self.query) for n in numbers}
            scores = self.settle(searches, around)
            replies += [Reply(prompts[n].answers[searches[n].best], scores[n]) for n in numbers]
        return replies

    def _checked(self, prompt: Prompt) -> list[Statement]:
        statements = self.statements(prompt)
        for statement, answer in zip(statements, prompt.answers, strict=True):
            if len(statement.ids) > self.limit:
                raise ModelError(
                    f"{prompt.filled(answer)[:80]!r} has {len(statement.ids)} tokens, but "
                    f"{self.name} takes at most {self.limit}. Shorten the template."
                )
            if max(statement.ids) >= self.vocabulary:
                raise ModelError(
                    f"{self.name}: the tokenizer gives {prompt.filled(answer)[:80]!r} a token that "
                    "the model lacks. Save the model with its own tokenizer."
                )
        self._require_legible(prompt, statements)
        return statements

    def _require_legible(self, prompt: Prompt, statements: list[Statement]) -> None:
        """Answers that it reads alike would tie, and the first would always win."""
        seen: dict[tuple[int, ...], str] = {}
        for statement, answer in zip(statements, prompt.answers, strict=True):
            if (other := seen.setdefault(statement.ids, answer)) != answer and bare(other) != bare(
                answer
            ):
                raise ModelError(
                    f"{self.name} reads the answers {other!r} and {answer!r} as the same tokens. "
                    "Give them forms in a script that it knows, or ask another model."
                )
        if self.unknown is not None and not self.has_warned:
            unread = (answer for ids, answer in seen.items() if self.unknown in ids)
            if example := next(unread, None):
                self.has_warned = True
                message = f"{self.name} reads an unknown token, as in {prompt.filled(example)!r}."
                warnings.warn(f"{message} Such scores say little.", Caution, stacklevel=1)

    def _search(self, searches: dict[int, Search], around: Around, prefixes: Prefixes) -> None:
        """In rounds. Queries of one length make a batch, so that nothing is padded."""
        row_of, active = {number: row for row, number in enumerate(searches)}, set(searches)
        while active:
            count, by_length = math.ceil(QUERIES / len(active)), defaultdict(list)
            for number in sorted(active):
                if not (branches := searches[number].take(count)):
                    active.remove(number)
                for branch in branches:
                    by_length[len(branch.query[0]) - prefixes.length].append((number, branch))
            for length, asked in by_length.items():
                size = max(1, min(self.budget, batch_tokens(self.model) // length))
                for part in slices(len(asked), size):
                    owners = [number for number, _ in asked[part]]
                    with around(owners, prefixes.length):
                        rows = [row_of[number] for number in owners]
                        found = self._predict([b for _, b in asked[part]], rows, prefixes)
                    for (number, branch), terms in zip(asked[part], found, strict=True):
                        searches[number].tell(branch, terms.numpy())

    def _predict(self, branches: list[Branch], rows: list[int], prefixes: Prefixes) -> Tensor:
        """Log-probabilities [branches, vocabulary]. The head sees only the wanted positions."""
        ids = [branch.query[0][prefixes.length :] for branch in branches]
        positions = [branch.query[1] - prefixes.length for branch in branches]
        each, options = range(len(ids)), {}
        if prefixes.cache is not None:
            cache = copy.deepcopy(prefixes.cache)
            cache.batch_select_indices(torch.tensor(rows))
            options = {forward.cache_name(self.model): cache, "use_cache": True}

        def wanted(_: Any, given: tuple[Tensor, ...]) -> Tensor:
            return given[0][each, positions][:, None]

        head = self.model.get_output_embeddings()
        with head.register_forward_pre_hook(wanted) if head else nullcontext():
            logits = self.model(input_ids=torch.tensor(ids, device=self.device), **options).logits
        return self._normalised(logits[:, 0] if logits.shape[1] == 1 else logits[each, positions])

    def _normalised(self, logits: Tensor) -> Tensor:
        found = logits.float().log_softmax(-1).cpu()
        if found[..., 0].isnan().any():
            raise ModelError(
                f"{self.name} gives probabilities that are not numbers. "
                "Use a wider `dtype`, or check the checkpoint."
            )
        return found


class Masked(Speaker):
    """An answer's tokens are all masked, and then filled in from left to right."""

    def statements(self, prompt: Prompt) -> list[Statement]:
        spans = spans_between(self.tokenizer, prompt.before, prompt.answers, prompt.after, True)
        statements = []
        for span in spans:  # A space is part of it, whether or not that is a token of its own.
            first = span.positions[0]
            if first and is_blank(self.tokenizer, span.ids[first - 1]):
                first -= 1
            statements.append(Statement(tuple(span.ids), range(first, span.positions[-1] + 1)))
        return statements

    def query(self, statement: Statement, done: int) -> Query:
        ids, mask = list(statement.ids), self.tokenizer.mask_token_id
        for position in statement.scored[done:]:
            ids[position] = mask
        return tuple(ids), statement.scored[done]

    def name_positions(self, prompt: Prompt) -> list[int]:
        before, after = prompt.around_name()
        return spans_between(self.tokenizer, before, [prompt.name], after, True)[0].positions


class Causal(Speaker):
    """The whole statement counts, after the start token. In a chat, it is the reply to itself
    with a gap for the answer."""

    def __init__(self, checkpoint: Checkpoint, model: Any, chat: bool) -> None:
        super().__init__(checkpoint, model)
        self.chat = as_chat(self.tokenizer, "{name}") if chat else None
        if (start := checkpoint.start_token) is None:
            raise CannotPredictWords(
                f"{self.name} has no start token. Give its tokenizer a `bos_token`."
            )
        self.start = [] if chat else [start]
        sample = self.tokenizer("He lives in a city", add_special_tokens=False)["input_ids"]
        if not forward.is_causal(model, sample):
            raise CannotPredictWords(
                f"{self.name} reads ahead, and is no masked model. Give another."
            )
        self.resumes = self._can_resume(tuple(sample))

    def statements(self, prompt: Prompt) -> list[Statement]:
        turn = self.chat.replace("{name}", prompt.filled("...")) if self.chat else ""
        texts = [unicodedata.normalize("NFC", turn + prompt.filled(a)) for a in prompt.answers]
        encoded = self.tokenizer(texts, add_special_tokens=False, verbose=False)["input_ids"]
        rows = [(*self.start, *ids) for ids in encoded]
        alike = takewhile(lambda pair: pair[0] == pair[1], zip(min(rows), max(rows), strict=False))
        shared = max(1, min(len(list(alike)), min(map(len, rows)) - 1))
        return with_endings([Statement(row, range(shared, len(row))) for row in rows])

    def query(self, statement: Statement, done: int) -> Query:
        position = statement.scored[done]
        return statement.ids[:position], position - 1

    def name_positions(self, prompt: Prompt) -> list[int]:
        before, after = prompt.around_name()
        (span,) = spans_between(self.tokenizer, before, [prompt.name], after, False)
        return [position + len(self.start) for position in span.positions]

    def settle(self, searches: dict[int, Search], around: Around) -> dict[int, float]:
        """What all of a search's statements begin with is run once, but for its last token."""
        shared = {n: s.statements[0].ids[: s.statements[0].scored[0]] for n, s in searches.items()}
        scores: dict[int, float] = {}
        for length in sorted(set(map(len, shared.values()))):
            alike = [number for number in searches if len(shared[number]) == length]
            for part in slices(len(alike), max(1, self.budget // length)):
                with around(alike[part], 0):
                    sums, prefixes = self._begin([shared[number] for number in alike[part]])
                own = {number: searches[number] for number in alike[part]}
                self._search(own, around, prefixes if self.resumes else Prefixes())
                scores |= {n: total - own[n].loss for n, total in zip(own, sums, strict=True)}
        return scores

    def _begin(self, rows: list[tuple[int, ...]]) -> tuple[list[float], Prefixes]:
        """Each row's log-probability, and the cache of all but its last token."""
        if len(rows[0]) == 1:
            return [0.0] * len(rows), Prefixes()
        ids = torch.tensor(rows)
        output = self.model(input_ids=ids[:, :-1].to(self.device), use_cache=True)
        terms = self._normalised(output.logits).gather(2, ids[:, 1:, None])
        cache = getattr(output, forward.cache_name(self.model), None)
        return terms.sum((1, 2)).tolist(), Prefixes(len(rows[0]) - 1, cache)

    @torch.no_grad()
    def _can_resume(self, sample: tuple[int, ...]) -> bool:
        """Whether going on from some rows of a cache equals a whole pass."""
        rows = [sample[::-1] + sample[:1], sample + sample[:1]]
        branches = [Branch(0, [], 0, (row, len(sample))) for row in (rows[1], rows[0], rows[1])]
        whole = self._predict(branches, [], Prefixes()).nan_to_num(neginf=0)
        try:
            resumed = self._predict(branches, [1, 0, 1], self._begin([r[:-1] for r in rows])[1])
        except (AttributeError, TypeError, RuntimeError, ValueError):
            return False
        return (
            forward.change(whole, resumed.nan_to_num(neginf=0)) <= forward.tolerance(self.model) / 4
        )


@contextmanager
def speaking(checkpoint: Checkpoint, how: Precision, chat: bool, device: str) -> Iterator[Speaker]:
    with checkpoint.running(how, device, head=True) as model:
        if "Masked" not in type(model).__name__ and not checkpoint.is_masked:
            yield Causal(checkpoint, model, chat)
        elif chat or checkpoint.tokenizer.mask_token_id is None:
            fault = "has `chat_template` set. Drop it" if chat else "has no mask token. Give it one"
            raise CannotPredictWords(f"{checkpoint.name} is a masked model, and {fault}.")
        else:
            yield Masked(checkpoint, model)
