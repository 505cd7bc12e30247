"""Find the most likely of many statements exactly, without scoring most of them in full.

A statement's log-probability is a sum of one term per token, and no term is above 0. A partial
sum is therefore an upper bound. This best-first search always extends the statements with the
highest bound, and stops when a fully scored statement beats the bounds of all the others.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from placeprobe.arrays import Floats


@dataclass(frozen=True)
class Statement:
    """The tokens of a prompt that is filled in with one candidate answer."""

    ids: tuple[int, ...]
    scored: Sequence[int]  # The positions of the tokens to score, in the order of scoring.
    #: If longer statements begin with this one, these are the tokens that they have next. The last
    #: position in `scored` then lies past the end, and scores the chance that none of them follows.
    continuations: tuple[int, ...] = ()


def with_endings(statements: list[Statement]) -> list[Statement]:
    """Make each statement that is a prefix of another also pay for ending where it does.

    Otherwise a causal model could never prefer "... Guinea-Bissau" to "... Guinea", because every
    further token lowers the probability.
    """
    whole, longer = {each.ids for each in statements}, defaultdict(set)
    lengths = set(map(len, whole))
    for ids in whole:
        for length in lengths:
            if length < len(ids) and ids[:length] in whole:
                longer[ids[:length]].add(ids[length])

    def with_ending(each: Statement) -> Statement:
        return Statement(each.ids, [*each.scored, len(each.ids)], tuple(sorted(longer[each.ids])))

    return [with_ending(each) if each.ids in longer else each for each in statements]


#: The token ids to give to the model, and the position whose logits are needed.
Query = tuple[tuple[int, ...], int]
#: Takes a statement and how many of its tokens are scored, and returns the query for the next one.
NextQuery = Callable[[Statement, int], Query]


@dataclass(frozen=True, order=True)
class Branch:
    """Statements that have the same partial sum, and whose next tokens one query can score."""

    loss: float  # The partial sum of log-probabilities, negated.
    members: list[int]  # The indices of the statements.
    done: int = field(compare=False)  # How many tokens of each have been scored.
    query: Query = field(compare=False)


class Search:
    """The search for one prompt. Call `take` and `tell` in turn until `take` returns nothing.

    `best` is then the index of the most likely statement, and `loss` its negated log-probability.
    """

    def __init__(self, statements: list[Statement], query: NextQuery) -> None:
        self.statements, self.query = statements, query
        self.best, self.loss = 0, math.inf
        self.waiting: list[Branch] = []
        self._advance(((member, 0.0) for member in range(len(statements))), done=0)

    def take(self, count: int) -> list[Branch]:
        """Remove and return up to `count` of the best branches, or none once `best` is certain."""
        taken: list[Branch] = []
        while self.waiting and self.waiting[0].loss <= self.loss and len(taken) < count:
            taken.append(heapq.heappop(self.waiting))
        return taken

    def tell(self, branch: Branch, log_probabilities: Floats) -> None:
        """Extend a branch, given the log-probabilities [vocabulary] that answer its query."""
        statements = (self.statements[member] for member in branch.members)
        losses = (branch.loss - _term(each, branch.done, log_probabilities) for each in statements)
        self._advance(zip(branch.members, losses, strict=True), branch.done + 1)

    def _advance(self, losses: Iterable[tuple[int, float]], done: int) -> None:
        """Record the fully scored statements, and queue the others that could still win."""
        branches = defaultdict(list)
        for member, loss in losses:
            statement = self.statements[member]
            if done == len(statement.scored):  # In a tie, the earlier statement wins.
                self.loss, self.best = min((self.loss, self.best), (loss, member))
            elif loss <= self.loss:
                branches[loss, self.query(statement, done)].append(member)
        for (loss, query), members in branches.items():
            heapq.heappush(self.waiting, Branch(loss, members, done, query))


def _term(statement: Statement, done: int, log_probabilities: Floats) -> float:
    """Return the log-probability of the next token to score, or of the statement ending there."""
    position = statement.scored[done]
    if position < len(statement.ids):
        return float(log_probabilities[statement.ids[position]])
    others = np.delete(log_probabilities, statement.continuations)
    return min(0.0, float(np.logaddexp.reduce(others, dtype=float)))
