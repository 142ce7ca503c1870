"""The best assignment so far and the bound on it, which all the methods share."""

import math
from collections import Counter
from copy import copy

import numpy as np

from aosolve.arrays import I32, owners
from aosolve.core.forms import Forms
from aosolve.core.problem import Problem

TIE = 1e-9  # in log2 weight: an assignment must be this much better to count as better


class Incumbent:
    """Of a problem of log2 tables."""

    def __init__(self, problem: Problem) -> None:
        self.tables = problem.tables
        self.stride, self.owner = Forms.of(problem.sizes, *self.tables[:2]).stride, owners(self.tables.scope_start)
        self.states: I32 | None = None
        self.prover: str | None = None  # the method that the bound is from
        self.value, self.bound, self.has_changed = -math.inf, math.inf, False
        self.weighed = frozenset[bytes]()  # the states of a marginal MAP under which the rest has been summed
        self.counts, self.sizes = Counter[str](), dict[str, int]()  # the statistics that add up, and the others
        self.is_own = False  # it was offered here, not taken from the shared one

    @property
    def is_proved(self) -> bool:
        return self.bound <= self.value + 2 * TIE

    def evaluate(self, states: I32) -> float:
        offset = np.bincount(self.owner, self.stride * states[self.tables.scope], self.tables.number)
        return float(self.tables.entries[self.tables.entry_start[:-1] + offset.astype(np.int64)].sum())

    def offer(self, states: I32, value: float | None = None) -> None:
        """An assignment that ties replaces the last, so that local search can cross a plateau."""
        value = self.evaluate(states) if value is None else value
        if value > -math.inf and value >= self.value:
            self.has_changed |= value > self.value
            self.states, self.value, self.is_own = states, value, True

    def cap(self, bound: float, prover: str | None) -> None:
        """Given that no assignment but those already offered exceeds it."""
        if (bound := max(bound, self.value)) < self.bound:
            self.bound, self.prover, self.has_changed = bound, prover, True

    def apart(self) -> "Incumbent":
        """A copy for one lane."""
        own = copy(self)
        own.follow(self)
        return own

    def follow(self, shared: "Incumbent") -> None:
        self.states, self.value, self.bound, self.weighed = shared.states, shared.value, shared.bound, shared.weighed
        self.counts, self.sizes, self.is_own = Counter(), {}, False

    def take_in(self, own: "Incumbent") -> None:
        """What a lane has found since it last followed."""
        if own.is_own and own.states is not None:
            self.offer(own.states, own.value)
        self.cap(own.bound, own.prover)
        self.counts.update(own.counts)
        self.sizes |= own.sizes
        self.weighed |= own.weighed
