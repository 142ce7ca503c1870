"""The optimiser's methods take turns, in rounds whose lanes may run side by side.

A lane sees what the others have found only between rounds, and the rounds depend on nominal work alone. So the
assignment and the counters are the same for any number of threads.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial

from aosolve.core import budgets
from aosolve.core.steps import Steps, attempt
from aosolve.core.threads import in_order
from aosolve.errors import Stopped
from aosolve.optimise.incumbent import TIE, Incumbent

# Shares of the work: of the prover that has the tighter bound and of the other; of local search while it still finds
# better assignments, and once it has gone twice as long without one.
LEADING, TRAILING, IMPROVING, STALLED = 1.0, 0.25, 0.7, 0.15
AGE_A_ROUND = 16  # a round is short beside the work so far, since its lanes go on after one has found the proof


class Lane:
    """Steps that work on an incumbent of their own."""

    def __init__(self, incumbent: Incumbent, steps: Steps[None]) -> None:
        self.incumbent, self.steps = incumbent, attempt(steps)
        self.is_busy = True
        self.stop: Stopped | None = None

    def advance(self, seconds: float) -> float:
        """At least one slice. Returns the work done."""
        work = 0.0
        try:
            while (work := work + next(self.steps).work) < seconds and not self.incumbent.is_proved:
                pass
        except StopIteration as end:
            self.is_busy, self.stop = False, end.value
        return work


class Method:
    """A prover in one lane."""

    is_prover, goes_on = True, False  # the second: with new lanes, once all have ended

    def __init__(self, name: str, incumbent: Incumbent, start: Callable[[Incumbent], Steps[None]], turn: float) -> None:
        self.name, self.incumbent, self.turn = name, incumbent, turn
        self.lanes = [Lane(own := incumbent.apart(), start(own))]
        self.spent = 0.0

    def share(self) -> float:
        return LEADING if self.incumbent.prover == self.name else TRAILING

    def prepare(self, seconds: float) -> None:
        """Arrange the lanes for a round of so much work."""

    def take_in(self, lane: Lane, work: float) -> None:
        self.incumbent.take_in(lane.incumbent)
        self.spent += work
        self.turn += work / self.share()


class LocalSearch(Method):
    is_prover, improved_at = False, 0.0

    def share(self) -> float:
        return IMPROVING if self.spent < 2 * self.improved_at + budgets.SLICE else STALLED

    def take_in(self, lane: Lane, work: float) -> None:
        if lane.incumbent.value > self.incumbent.value + TIE or self.incumbent.value == -math.inf:
            self.improved_at = self.spent + work
        super().take_in(lane, work)


def take_turns(methods: list[Method], incumbent: Incumbent, threads: int) -> Iterator[float]:
    """The work of each lane, until the proof. A method that runs out of memory drops out; the last prover stops all."""
    spent = 0.0
    while not incumbent.is_proved:
        length = min(spent / AGE_A_ROUND, budgets.OPTIMISING_ROUND)
        end, jobs = min(method.turn for method in methods) + length, []
        for method in (method for method in methods if method.turn <= end):
            method.prepare(length * method.share())
            seconds = (end - method.turn) * method.share() / max(len(method.lanes), 1)
            jobs += [(method, lane, seconds) for lane in method.lanes]
        jobs.sort(key=lambda job: -job[2])
        for _, lane, _ in jobs:
            lane.incumbent.follow(incumbent)
        calls = [partial(lane.advance, seconds) for _, lane, seconds in jobs]
        for (method, lane, _), work in zip(jobs, in_order(calls, threads if length > budgets.THREAD else 1)):
            method.take_in(lane, work)
            spent += work
            yield work
            if incumbent.is_proved:
                return
            if not lane.is_busy:
                method.lanes.remove(lane)
            if lane.stop:
                methods = [other for other in methods if other is not method]
                if not any(other.is_prover for other in methods):
                    raise lane.stop
        methods = [method for method in methods if method.lanes or method.goes_on]
