"""Search above elimination: the assignments of the conditioned variables that arc consistency leaves."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from aosolve.arrays import I32, I64
from aosolve.eliminate.layout import Layout
from aosolve.eliminate.machine import Machine
from aosolve.engine import Progress, Steps
from aosolve.model.problem import Problem

T = TypeVar("T")


def sweep(
    layout: Layout,
    machine: Machine,
    evaluate: Callable[[], Steps[T]],
    merge: Callable[[T, T], T],
    visit: Callable[[T], Steps[None]],
) -> Steps[None]:
    """Visit the value of each assignment of the outer variables, merged over those of the inner ones.

    `evaluate` runs the machine forward. Assignments that are known to be worth zero are passed over.
    """
    if not (yield from machine.prepare()):
        return
    if not len(layout.outer) + len(layout.inner):
        yield from visit((yield from evaluate()))
        return
    branches, values = Branches(layout, machine), list[T]()

    def inner_branch() -> Steps[None]:
        machine.run.statistics["branches"] = machine.run.statistics.get("branches", 0) + 1
        value = yield from evaluate()
        values.append(merge(values.pop(), value) if values else value)

    def outer_branch() -> Steps[None]:
        yield from branches.each(layout.inner, inner_branch)
        if values:
            yield from visit(values.pop())

    if branches.propagator.propagate(branches.alive):
        for progress in branches.each(layout.outer, outer_branch):
            yield progress._replace(done=branches.done)


class Branches:
    def __init__(self, layout: Layout, machine: Machine) -> None:
        from aosolve.simplify.propagate import Propagator

        self.rank, self.fixed = layout.tree.rank, machine.ports.fixed
        problem = Problem(layout.tree.sizes[self.rank], layout.tables)
        self.propagator, self.start = Propagator(problem), problem.state_start()
        self.alive = self.propagator.all_states()
        self.seconds = 3e-5 + 1e-9 * len(self.alive) + 2e-10 * len(problem.tables.entries)  # of one propagation
        self.done, self.share = 0.0, 1.0  # of all the assignments: those behind, and those below the current one

    def each(self, variables: I32, visit: Callable[[], Steps[None]]) -> Steps[None]:
        """Depth first. Calls may be nested, and each leaves the domains as it found them."""
        untried: list[tuple[list[int], float]] = []  # by depth: the states still to try, and the share of each
        removed: list[I64] = []  # by depth: the states that the current choice ruled out
        consistent = True
        while True:
            if consistent and len(untried) < len(variables):
                states = self._domain(variables[len(untried)]).nonzero()[0].tolist()
                untried.append((states[::-1], self.share / len(states)))
                removed.append(np.empty(0, np.int64))
            else:
                behind = self.done + self.share
                yield from visit() if consistent else ()
                self.done = min(behind, 1.0)
            while untried and not untried[-1][0]:
                untried.pop()
                self.alive[removed.pop()] = 1
            if not untried:
                return
            self.alive[removed[-1]], self.share = 1, untried[-1][1]
            before = self.alive.copy()
            consistent = self._assign(int(variables[len(untried) - 1]), untried[-1][0].pop())
            removed[-1] = (before != self.alive).nonzero()[0]
            yield Progress(self.seconds)

    def _domain(self, v: int) -> np.ndarray:
        return self.alive[self.start[v] : self.start[v + 1]]

    def _assign(self, v: int, state: int) -> bool:
        domain = self._domain(v)
        domain[:], domain[state], self.fixed[self.rank[v]] = 0, 1, state
        return self.propagator.propagate(self.alive, np.array([v], np.int32))
