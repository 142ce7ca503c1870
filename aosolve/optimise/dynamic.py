"""Depth-first branch and bound with a dynamic order, on soft arc consistency."""

import math
from copy import copy, deepcopy
from typing import NamedTuple

import numpy as np

from aosolve.arrays import F64, I32, I64, Variable, VariableArray
from aosolve.core import costs
from aosolve.core.problem import Problem
from aosolve.core.settings import Settings
from aosolve.core.steps import Progress, Steps
from aosolve.jit import inline, kernel, routine
from aosolve.jit.records import Record
from aosolve.optimise import consistency
from aosolve.optimise.consistency import RETIRED, CostNetwork, best_state, block, narrow
from aosolve.optimise.incumbent import TIE, Incumbent

SLICE_VISITS = 1_000_000
FREE = -1


class Status(Record):
    is_finished: bool
    has_improved: bool
    floor: int  # the level at which the search ends; other searches have taken what is left above it
    nodes: int
    dead_ends: int


class Descent(NamedTuple):
    """Level d + 1 tries a state that level d chose. Level d then goes on without it. Level 0 is never changed."""

    variable: VariableArray
    chosen: I32
    saved_blocks: I64
    bound: F64
    best: I32
    status: Status


class DynamicSearch:
    def __init__(self, problem: Problem, incumbent: Incumbent, settings: Settings) -> None:
        """The problem has the log2 tables of the incumbent's, or any shifting of them."""
        self.incumbent, self.settings, n = incumbent, settings, len(problem.sizes)
        self.network = CostNetwork.of(problem, settings)
        variable, chosen, best = np.zeros((3, n + 2), np.int32)
        self.descent = Descent(variable, chosen, np.zeros(n + 2, np.int64), np.zeros(n + 2), best[:n], Status())
        self.is_possible = _start(self.network, self.descent)
        self.spent, self.known = 0.0, -math.inf
        self.take(self.network)

    def take(self, network: CostNetwork) -> None:
        self.network, self.resume = network, _advance.bind(network, self.descent, SLICE_VISITS)

    @property
    def bound(self) -> float:
        return float(self.descent.bound[0]) if self.is_possible else -math.inf

    @property
    def has_branch(self) -> bool:
        return not self.descent.status.is_finished and self.network.state.level > self.descent.status.floor

    @property
    def own_bytes(self) -> int:
        return self.network.own_bytes

    @property
    def copying_seconds(self) -> float:
        return costs.SoftConsistency.COPY + self.own_bytes * costs.SoftConsistency.BYTE

    def give_branch(self) -> "DynamicSearch":
        """A search that takes over all the states that this one has yet to try at its floor."""
        taker = copy(self)
        taker.incumbent, taker.descent = self.incumbent.apart(), deepcopy(self.descent)
        taker.take(self.network.copy())
        _refute_floor(taker.network, taker.descent)
        self.descent.status.floor += 1
        return taker

    def search(self, sought: float, fixed: I32 | None = None) -> Steps[None]:
        """Offer the best assignment that exceeds `sought` and agrees with the states in `fixed` that are not FREE."""
        self.network.state.sought, self.known = sought, self.incumbent.value
        _restart(self.network, self.descent, self.descent.best[:0] if fixed is None else fixed)
        return self.finish()

    def finish(self) -> Steps[None]:
        state, status, incumbent = self.network.state, self.descent.status, self.incumbent
        while self.is_possible and not status.is_finished:
            if incumbent.value > self.known:  # another method has found it
                state.sought, self.known = max(state.sought, incumbent.value + TIE), incumbent.value
            if (network := self.network.with_room(self.settings)) is not self.network:
                self.take(network)
            work = costs.SoftConsistency.CALL + self.resume() * costs.SoftConsistency.VISIT
            if status.has_improved:
                incumbent.offer(self.descent.best.copy())
            incumbent.counts.update(nodes=status.nodes, dead_ends=status.dead_ends)
            status.has_improved, status.nodes, status.dead_ends = False, 0, 0
            self.spent += work
            yield Progress(work)


@kernel
def _start(network: CostNetwork, descent: Descent) -> bool:
    is_possible = consistency.tighten(network)
    descent.bound[0] = network.state.bound
    return is_possible


@kernel
def _restart(network: CostNetwork, descent: Descent, fixed: I32) -> None:
    consistency.restore(network, 0)
    network.state.level, network.state.bound = 1, descent.bound[0]
    descent.status.is_finished, descent.status.floor = False, 1
    for v in range(len(fixed)):
        if fixed[v] != FREE and network.left[v] > 1 and block(network, v)[fixed[v] + 1] > -math.inf:
            narrow(network, v, fixed[v], True)
    for v in range(network.n):
        consistency.wake(network, v)


@kernel
def _refute_floor(network: CostNetwork, descent: Descent) -> None:
    network.state.level = descent.status.floor + 1
    _refute(network, descent)


@kernel
def _advance(network: CostNetwork, descent: Descent, most_visits: int) -> int:
    state, status = network.state, descent.status
    while state.visits < most_visits and consistency.has_room(network):
        is_alive = consistency.tighten(network)
        while is_alive and consistency.drop_hopeless(network):
            is_alive = consistency.tighten(network)
        v = _choose(network) if is_alive else -1
        if v >= 0:
            _descend(network, descent, v)
            continue
        if is_alive:
            for u in range(network.n):
                descent.best[u] = best_state(network, u)
            state.sought, status.has_improved = state.bound + TIE, True
        status.dead_ends += not is_alive
        if state.level == status.floor:
            status.is_finished = True
            break
        _refute(network, descent)
    visits, state.visits = state.visits, 0
    return visits


@inline
def _descend(network: CostNetwork, descent: Descent, v: Variable) -> None:
    state, level = network.state, network.state.level
    descent.variable[level], descent.chosen[level] = v, best_state(network, v)
    descent.saved_blocks[level], descent.bound[level] = state.saved_blocks, state.bound
    state.level += 1
    descent.status.nodes += 1
    narrow(network, v, descent.chosen[level], True)


@inline
def _refute(network: CostNetwork, descent: Descent) -> None:
    state, level = network.state, network.state.level - 1
    consistency.restore(network, descent.saved_blocks[level])
    state.level, state.bound = level, descent.bound[level]
    narrow(network, descent.variable[level], descent.chosen[level], False)


@routine
def _choose(network: CostNetwork) -> Variable:
    """The one whose tables have failed most, for each state that it has left; or -1 if every table has retired."""
    chosen, best_score = -1, 0.0
    for v in range(network.n):
        if network.left[v] > 1:
            failures = 0.0
            for t in network.occurs.scope[network.occurs.start[v] : network.occurs.start[v + 1]]:
                failures += network.failures[t] * (network.left[network.n + t] != RETIRED)
            network.state.visits += 2 + network.occurs.start[v + 1] - network.occurs.start[v]
            if failures > best_score * network.left[v]:
                chosen, best_score = v, failures / network.left[v]
    return chosen
