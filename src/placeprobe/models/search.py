"""The likeliest of many statements, found exactly without scoring most of them in full.

A log-probability is a sum of terms that are at most 0, so a partial sum bounds the whole. The
search goes on where that bound is highest, and ends when a finished statement beats every bound.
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
    ids: tuple[int, ...]
    scored: Sequence[int]  # the positions whose tokens count, in the order in which they do
    #: The tokens with which longer statements go on where this one ends. If there are any, its last
    #: scored position lies past its end, and counts the chance that none of them comes next.
    continuations: tuple[int, ...] = ()


def with_endings(statements: list[Statement]) -> list[Statement]:
    """For a causal model, which could otherwise never prefer Guinea-Bissau to a final Guinea."""
    whole, longer = {each.ids for each in statements}, defaultdict(set)
    lengths = set(map(len, whole))
    for ids in whole:
        for length in lengths:
            if length < len(ids) and ids[:length] in whole:
                longer[ids[:length]].add(ids[length])
    return [
        Statement(each.ids, [*each.scored, len(each.ids)], tuple(sorted(longer[each.ids])))
        if each.ids in longer
        else each
        for each in statements
    ]


#: What a model reads, and the position whose prediction is wanted.
Query = tuple[tuple[int, ...], int]


@dataclass(frozen=True, order=True)
class Branch:
    """Statements that have the same partial sum, and whose next terms one query gives."""

    loss: float  # minus that sum
    members: list[int]
    done: int = field(compare=False)  # terms
    query: Query = field(compare=False)


class Search:
    def __init__(
        self, statements: list[Statement], query: Callable[[Statement, int], Query]
    ) -> None:
        """`query` gives what a statement needs once so many of its terms are known."""
        self.statements, self.query = statements, query
        self.best, self.loss = 0, math.inf
        self.waiting: list[Branch] = []
        self._advance(((member, 0.0) for member in range(len(statements))), done=0)

    def take(self, count: int) -> list[Branch]:
        """The most promising branches. None is left once `best` is certain."""
        taken: list[Branch] = []
        while self.waiting and self.waiting[0].loss <= self.loss and len(taken) < count:
            taken.append(heapq.heappop(self.waiting))
        return taken

    def tell(self, branch: Branch, log_probabilities: Floats) -> None:
        """Of each token of the vocabulary, in answer to the branch's query."""
        statements = (self.statements[member] for member in branch.members)
        losses = (branch.loss - _term(each, branch.done, log_probabilities) for each in statements)
        self._advance(zip(branch.members, losses, strict=True), branch.done + 1)

    def _advance(self, losses: Iterable[tuple[int, float]], done: int) -> None:
        branches = defaultdict(list)
        for member, loss in losses:
            statement = self.statements[member]
            if done == len(statement.scored):  # Of equals, the first is taken.
                self.loss, self.best = min((self.loss, self.best), (loss, member))
            elif loss <= self.loss:
                branches[loss, self.query(statement, done)].append(member)
        for (loss, query), members in branches.items():
            heapq.heappush(self.waiting, Branch(loss, members, done, query))


def _term(statement: Statement, done: int, log_probabilities: Floats) -> float:
    position = statement.scored[done]
    if position < len(statement.ids):
        return float(log_probabilities[statement.ids[position]])
    others = np.delete(log_probabilities, statement.continuations)
    return min(0.0, float(np.logaddexp.reduce(others, dtype=float)))
