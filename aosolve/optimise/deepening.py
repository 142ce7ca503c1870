"""The search with a dynamic order as a prover: passes that each seek less than the last, shared among lanes.

A pass that finds nothing lowers the bound. No pass wastes time below a poor first assignment.
"""

import math

import numpy as np

from aosolve.core import budgets
from aosolve.core.problem import Problem
from aosolve.core.settings import Settings
from aosolve.core.steps import Steps
from aosolve.optimise.dynamic import DynamicSearch
from aosolve.optimise.incumbent import TIE, Incumbent
from aosolve.optimise.turns import Lane, Method

FIRST_STEP, GROWTH = 0.05, 5.0  # in log2 weight, and as a ratio of work
NEAR_STEPS = 1.7  # within so many of the best assignment known, the next pass is the last
MOST_LANES = 16
MEMORY_A_LANE, WORK_A_COPY = 4, 20  # times the size of a search so far; times the work of copying it


class Deepening(Method):
    goes_on = True

    def __init__(self, problem: Problem, incumbent: Incumbent, settings: Settings) -> None:
        self.settings, self.searches = settings, dict[Lane, DynamicSearch]()
        self.sought, self.step = math.inf, FIRST_STEP
        self.before = self.last = 0.0  # the work before this pass, and that of the last
        super().__init__("dynamic", incumbent, lambda own: self.start(problem, own), 0.0)

    def start(self, problem: Problem, own: Incumbent) -> Steps[None]:
        search = self.searches[self.lanes[0]] = DynamicSearch(problem, own, self.settings)
        self.sought, self.failures = search.bound, search.network.failures.copy()
        yield from ()

    def prepare(self, seconds: float) -> None:
        if not self.searches:
            return
        first = next(iter(self.searches.values()))
        self.pool_failures()
        self.searches = {lane: self.searches[lane] for lane in self.lanes}
        if not self.lanes:
            self.next_pass()
            self.enter(first, first.search(self.sought))
        room = self.settings.memory_bytes // (MEMORY_A_LANE * first.own_bytes)
        most = min(MOST_LANES, room, seconds // max(budgets.LANE, WORK_A_COPY * first.copying_seconds))
        while len(self.lanes) < most and (givers := [each for each in self.searches.values() if each.has_branch]):
            try:
                taker = min(givers, key=lambda each: each.descent.status.floor).give_branch()
            except MemoryError:
                return
            self.enter(taker, taker.finish())

    def enter(self, search: DynamicSearch, steps: Steps[None]) -> None:
        self.lanes.append(lane := Lane(search.incumbent, steps))
        self.searches[lane] = search

    def next_pass(self) -> None:
        self.incumbent.cap(self.sought, self.name)
        work, self.before = self.spent - self.before, self.spent
        if work:
            growth, self.last = math.log(work / self.last) if self.last else 0.0, work
            self.step *= min(max(math.log(GROWTH) / max(growth, 1e-3), 0.5), 2)
        is_far = self.sought - NEAR_STEPS * self.step > self.incumbent.value
        self.sought = self.sought - self.step if is_far else self.incumbent.value + TIE

    def pool_failures(self) -> None:
        """Each lane's order of variables learns from all."""
        own = [search.network.failures for search in self.searches.values()]
        if len(own) > 1:
            own[0][:] = np.sqrt(np.square(own).sum(axis=0) - (len(own) - 1) * self.failures**2)
        for each in (self.failures, *own[1:]):
            each[:] = own[0]
