"""Ask a masked or causal language model which candidate answer best completes a statement."""

import copy
import math
import unicodedata
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import torch
from torch import Tensor

from placeprobe.arrays import slices
from placeprobe.errors import CannotPredictWords, ModelError, VisibleWarning, warn
from placeprobe.models import forward
from placeprobe.models.chat import around_question
from placeprobe.models.loading import Checkpoint
from placeprobe.models.prompts import Prompt, Reply
from placeprobe.models.running import batch_tokens, device_of
from placeprobe.models.search import Query, Search, Statement, with_endings
from placeprobe.models.sizes import Precision
from placeprobe.models.spans import is_blank, spans_between, unknown_id
from placeprobe.models.start import Start
from placeprobe.text import match_key

#: Returns a context manager to enter around one forward pass, such as to install steering hooks.
#: It is given the index of the prompt in each row, and the position of the pass's first token.
PassWrapper = Callable[[list[int], int], AbstractContextManager[Any]]

#: How many prompts are searched together, and how many queries they make in each round in all.
PROMPTS, QUERIES = 1024, 128


@dataclass(frozen=True)
class Prefixes:
    """A key-value cache with a row for each search: the tokens that start all its statements."""

    length: int = 0
    cache: Any = None


class AnswerScorer(ABC):
    """Finds the most likely answer to each prompt. Subclasses define how an answer is scored."""

    #: The token ids that are put before each statement, or None if the tokenizer adds its own.
    start: list[int] | None = None
    #: The arguments for a forward pass that neither reads nor fills a cache.
    uncached: Mapping[str, Any] = {}

    def __init__(self, checkpoint: Checkpoint, model: Any) -> None:
        self.name, self.tokenizer = checkpoint.name, checkpoint.tokenizer
        self.checkpoint, self.model, self.device = checkpoint, model, device_of(model)
        self.unknown, self.has_warned = unknown_id(self.tokenizer), False
        self.tied: set[tuple[str, str]] = set()  # The pairs of answers that were warned about.
        self.chunk = forward.chunk_length(model)
        # The most positions to compute logits for at once. With a large vocabulary, a position's
        # logits take more memory than its hidden states.
        vocabulary = len(model.get_input_embeddings().weight)
        self.budget = batch_tokens(model) * 2**15 // max(vocabulary, 2**15)

    @abstractmethod
    def statements(self, prompt: Prompt) -> list[Statement]:
        """Return the tokenized statement for each of the prompt's candidate answers."""

    @abstractmethod
    def query(self, statement: Statement, done: int) -> Query:
        """Return the input that scores the statement's next token, once `done` are scored."""

    def name_positions(self, prompt: Prompt) -> list[int]:
        """Return the positions of the name's tokens. The name must come before the answer."""
        answer = prompt.answers[0].strip()
        before, after = prompt.template.replace("{answer}", answer).split("{name}")
        special = self.start is None
        (span,) = spans_between(self.tokenizer, before.lstrip(), [prompt.name], after, special)
        return [position + len(self.start or []) for position in span.positions]

    def finish(self, searches: dict[int, Search], around: PassWrapper) -> dict[int, float]:
        """Run the searches to their end, and return the log-probability of each best answer."""
        self._search(searches, around, Prefixes())
        return {number: -search.loss for number, search in searches.items()}

    @torch.no_grad()
    def reply(self, prompts: Sequence[Prompt], around: PassWrapper | None = None) -> list[Reply]:
        """Return the most likely answer to each prompt, with its log-probability."""
        replies = []
        for part in slices(len(prompts), PROMPTS):
            numbers = range(len(prompts))[part]
            searches = {n: Search(self._checked(prompts[n]), self.query) for n in numbers}
            scores = self.finish(searches, around or (lambda *_: nullcontext()))
            replies += [Reply(prompts[n].answers[searches[n].best], scores[n]) for n in numbers]
        return replies

    def _checked(self, prompt: Prompt) -> list[Statement]:
        """Return the prompt's statements. Refuse any that the model cannot read or tell apart."""
        statements = self.statements(prompt)
        rows = [statement.ids for statement in statements]
        self.checkpoint.check_inputs(self.model, map(prompt.filled, prompt.answers), rows)
        seen: dict[tuple[int, ...], str] = {}
        for ids, answer in zip(rows, prompt.answers, strict=True):
            other = seen.setdefault(ids, answer)
            if prompt.meanings.get(other, other) != prompt.meanings.get(answer, answer):
                self._report_tie(other, answer)
            if self.unknown is not None and not self.has_warned and self.unknown in ids:
                self.has_warned = True
                message = f"{self.name} reads an unknown token, as in {prompt.filled(answer)!r}."
                warn(f"{message} Such scores are unreliable.", VisibleWarning)
        return statements

    def _report_tie(self, first: str, second: str) -> None:
        """Refuse two rival answers that have the same tokens, or warn if they are spelt alike."""
        problem = f"{self.name} reads the answers {first!r} and {second!r} as the same tokens"
        if match_key(first) != match_key(second):
            raise ModelError(
                f"{problem}. Write them in a script that its tokenizer knows, or ask another model."
            )
        if (first, second) not in self.tied:
            self.tied.add((first, second))
            cure = "Make them forms of one answer, or give them forms that it can tell apart."
            warn(f"{problem}, so it can never choose {second!r}. {cure}", VisibleWarning)

    def _rows_per_batch(self, length: int, cached: int = 0) -> int:
        """Return how many rows of `length` tokens fit in a batch, each after `cached` tokens.

        Every row holds its own copy of the cached keys and values, so those tokens count too.
        """
        padded = self.chunk * math.ceil(length / self.chunk)
        return max(1, batch_tokens(self.model) // (cached + padded))

    def _search(self, searches: dict[int, Search], around: PassWrapper, prefixes: Prefixes) -> None:
        """Advance the searches in rounds until all end. Batches hold queries of one length."""
        row_of, active = {number: row for row, number in enumerate(searches)}, set(searches)
        while active:
            count, by_length = math.ceil(QUERIES / len(active)), defaultdict(list)
            for number in sorted(active):
                if not (branches := searches[number].take(count)):
                    active.remove(number)
                for branch in branches:
                    by_length[len(branch.query[0]) - prefixes.length].append((number, branch))
            for length, asked in by_length.items():
                size = max(1, min(self.budget, self._rows_per_batch(length, prefixes.length)))
                for part in slices(len(asked), size):
                    numbers = [number for number, _ in asked[part]]
                    queries = [branch.query for _, branch in asked[part]]
                    with around(numbers, prefixes.length):
                        found = self._predict(queries, [row_of[n] for n in numbers], prefixes)
                    for (number, branch), terms in zip(asked[part], found, strict=True):
                        searches[number].tell(branch, terms.numpy())

    def _predict(self, queries: list[Query], rows: list[int], prefixes: Prefixes) -> Tensor:
        """Return log-probabilities [queries, vocabulary]. `rows` picks each query's cached prefix.

        To save time and memory, the head is run only on the one position that each query needs.
        """
        ids = [tokens[prefixes.length :] for tokens, _ in queries]
        positions = [position - prefixes.length for _, position in queries]
        each, options = range(len(ids)), self.uncached
        if prefixes.cache is not None:
            cache = copy.deepcopy(prefixes.cache)
            cache.batch_select_indices(torch.tensor(rows))
            options = {forward.cache_name(self.model): cache, "use_cache": True}

        def select(_: Any, inputs: tuple[Tensor, ...]) -> Tensor:
            return inputs[0][each, positions][:, None]

        head = self.model.get_output_embeddings()
        with head.register_forward_pre_hook(select) if head else nullcontext():
            logits = self.model(input_ids=torch.tensor(ids, device=self.device), **options).logits
        return self._log_softmax(logits[:, 0] if logits.shape[1] == 1 else logits[each, positions])

    def _log_softmax(self, logits: Tensor) -> Tensor:
        found = logits.float().log_softmax(-1).cpu()
        if found[..., 0].isnan().any():
            raise ModelError(
                f"{self.name} gives probabilities that are NaN. "
                "Use `dtype: float32`, or check the checkpoint's weights."
            )
        return found


class Masked(AnswerScorer):
    """Scores an answer by masking all its tokens, and then revealing them from left to right."""

    def statements(self, prompt: Prompt) -> list[Statement]:
        answers = [answer.strip() for answer in prompt.answers]
        spans = spans_between(self.tokenizer, prompt.before, answers, prompt.after, True)
        statements = []
        for span in spans:
            first = span.positions[0]
            # The space before the answer is scored with it, even if it is a token of its own.
            if first and is_blank(self.tokenizer, span.ids[first - 1]):
                first -= 1
            statements.append(Statement(tuple(span.ids), range(first, span.positions[-1] + 1)))
        return statements

    def query(self, statement: Statement, done: int) -> Query:
        ids, mask = list(statement.ids), self.tokenizer.mask_token_id
        for position in statement.scored[done:]:
            ids[position] = mask
        return tuple(ids), statement.scored[done]


class Causal(AnswerScorer):
    """Scores an answer by the log-probability of the whole statement, after the start tokens.

    With a chat template, the user's message is the statement with "..." in place of the answer,
    and the model's reply is the complete statement.
    """

    start: list[int]
    uncached = {"use_cache": False}

    def __init__(self, checkpoint: Checkpoint, model: Any, chat: bool) -> None:
        super().__init__(checkpoint, model)
        self.chat = around_question(self.tokenizer) if chat else None
        start = () if chat else Start.of(self.tokenizer, checkpoint.config).tokens
        if not (chat or start):
            raise CannotPredictWords(
                f"{self.name} has no start token. Give its tokenizer a `bos_token`."
            )
        self.start = self.tokenizer.convert_tokens_to_ids(list(start))
        self.given = max(1, len(self.start))  # The number of leading tokens that are not scored.
        sample = self.tokenizer("He lives in a city", add_special_tokens=False)["input_ids"]
        if not forward.is_causal(model, sample):
            raise CannotPredictWords(
                f"{self.name} attends to later tokens, but is not a masked model. "
                "Give a masked or a causal model."
            )
        self.resumes = self._can_resume(tuple(sample))

    def statements(self, prompt: Prompt) -> list[Statement]:
        turn = prompt.filled("...").join(self.chat) if self.chat else ""
        texts = [unicodedata.normalize("NFC", turn + prompt.filled(a)) for a in prompt.answers]
        encoded = self.tokenizer(texts, add_special_tokens=False, verbose=False)["input_ids"]
        rows = [(*self.start, *ids) for ids in encoded]
        # The prefix that all rows share is that of the first and the last in sorted order.
        alike = takewhile(lambda pair: pair[0] == pair[1], zip(min(rows), max(rows), strict=False))
        shared = max(self.given, min(len(list(alike)), min(map(len, rows)) - 1))
        return with_endings([Statement(row, range(shared, len(row))) for row in rows])

    def query(self, statement: Statement, done: int) -> Query:
        position = statement.scored[done]
        return statement.ids[:position], position - 1

    def finish(self, searches: dict[int, Search], around: PassWrapper) -> dict[int, float]:
        """Score the prefix that each search's statements share once, and then search after it."""
        shared = {n: s.statements[0].ids[: s.statements[0].scored[0]] for n, s in searches.items()}
        scores: dict[int, float] = {}
        for length in sorted(set(map(len, shared.values()))):
            numbers = [number for number in searches if len(shared[number]) == length]
            size = max(1, min(self.budget // length, self._rows_per_batch(length)))
            for part in slices(len(numbers), size):
                batch = {number: searches[number] for number in numbers[part]}
                with around(numbers[part], 0):
                    sums, prefixes = self._run_prefixes([shared[n] for n in batch], self.resumes)
                self._search(batch, around, prefixes)
                scores |= {n: total - batch[n].loss for n, total in zip(batch, sums, strict=True)}
        return scores

    def _run_prefixes(
        self, rows: list[tuple[int, ...]], keep: bool
    ) -> tuple[list[float], Prefixes]:
        """Return each row's log-probability. `keep` adds the cache of all but its last token."""
        if len(rows[0]) == 1:
            return [0.0] * len(rows), Prefixes()
        ids = torch.tensor(rows)
        output = self.model(input_ids=ids[:, :-1].to(self.device), use_cache=keep)
        terms = self._log_softmax(output.logits).gather(2, ids[:, 1:, None])
        sums = terms[:, self.given - 1 :].sum((1, 2)).tolist()
        if not keep:
            return sums, Prefixes()
        cache = getattr(output, forward.cache_name(self.model), None)
        return sums, Prefixes(len(rows[0]) - 1, cache)

    @torch.no_grad()
    def _can_resume(self, sample: tuple[int, ...]) -> bool:
        """Return whether continuing from chosen rows of a cache agrees with a full pass."""
        rows = [sample[::-1] + sample[:1], sample + sample[:1]]
        queries = [(row, len(sample)) for row in (rows[1], rows[0], rows[1])]
        whole = self._predict(queries, [], Prefixes()).nan_to_num(neginf=0)
        try:
            _, prefixes = self._run_prefixes([row[:-1] for row in rows], keep=True)
            resumed = self._predict(queries, [1, 0, 1], prefixes).nan_to_num(neginf=0)
        except (AttributeError, TypeError, RuntimeError, ValueError):
            return False
        return forward.relative_change(whole, resumed) <= forward.tolerance(self.model) / 4


@contextmanager
def load_scorer(
    checkpoint: Checkpoint, how: Precision, chat: bool, device: str
) -> Iterator[AnswerScorer]:
    """Load the model with its head, and yield the masked or causal scorer that suits it."""
    with checkpoint.running(how, device, head=True) as model:
        if "Masked" not in type(model).__name__ and not checkpoint.is_masked:
            yield Causal(checkpoint, model, chat)
        elif chat or checkpoint.tokenizer.mask_token_id is None:
            problem = "cannot chat. Remove `chat_template`" if chat else "needs a `mask_token`"
            raise CannotPredictWords(f"{checkpoint.name} is a masked model, so it {problem}.")
        else:
            yield Masked(checkpoint, model)
