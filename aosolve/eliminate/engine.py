"""Every query by elimination along a plan, with search over the variables that it conditions on."""

import operator
from contextlib import suppress
from functools import cached_property

import numpy as np

from aosolve.arrays import I32, starts
from aosolve.eliminate.branches import sweep
from aosolve.eliminate.layout import TRIFLING_BYTES, Layout, arena_bytes, lay_out
from aosolve.eliminate.machine import Machine, NeedsExponents
from aosolve.eliminate.trace import Trace
from aosolve.engine import Answer, Progress, Query, Run, Settings, Steps, Task
from aosolve.model.problem import Problem
from aosolve.numbers.weight import ZERO, Weight
from aosolve.plan.contraction import Plan

SECONDS_A_STEP = 3e-7  # to lay it out


def solve(problem: Problem, query: Query, settings: Settings, run: Run, plan: Plan) -> Steps[Answer]:
    """For a problem of tables only."""
    layout, answer = yield from _eliminate(problem, query, settings, run, plan)
    if query.task is Task.COUNT:
        from aosolve.eliminate.counting import exact_count

        return Answer(solutions=(yield from exact_count(answer.weight or ZERO, layout, settings, run)))
    if query.with_count:
        counted = yield from solve(problem, Query(Task.COUNT, query.over), settings, run, plan)
        return answer._replace(solutions=counted.solutions)
    return answer


def _eliminate(
    problem: Problem, query: Query, settings: Settings, run: Run, plan: Plan
) -> Steps[tuple[Layout, Answer]]:
    """Wide steps double the arena. Few problems have any, so only a second attempt leaves room for them."""
    layout = lay_out(problem, query, plan, settings.memory_bytes)
    yield Progress(2e-4 + SECONDS_A_STEP * len(layout.program.entries))

    def attempt(may_widen: bool) -> Steps[Answer]:
        machine = Machine(layout.program, layout.ports(query.task), settings, run, may_widen=may_widen)
        return Tally(layout, query, machine, settings.seed).answer()

    with suppress(NeedsExponents):
        return layout, (
            yield from attempt(2 * arena_bytes(layout.program) <= max(settings.memory_bytes, 2 * TRIFLING_BYTES))
        )
    layout = lay_out(problem, query, plan, settings.memory_bytes // 2)
    return layout, (yield from attempt(True))


class Tally:
    """The answer over the branches so far."""

    def __init__(self, layout: Layout, query: Query, machine: Machine, seed: int) -> None:
        self.layout, self.query, self.machine, self.seed = layout, query, machine, seed
        self.found = Answer(ZERO)

    def answer(self) -> Steps[Answer]:
        task = self.query.task
        visits = {Task.MARGINALS: self._mix_marginals, Task.MAXIMUM: self._improve, Task.SAMPLES: self._resample}
        merge = operator.add if task is Task.MAXIMUM else max
        yield from sweep(self.layout, self.machine, self.machine.forward, merge, visits.get(task, self._add))
        return self.found

    def _add(self, weight: Weight) -> Steps[None]:
        self._share_of(weight)
        yield from ()

    def _share_of(self, weight: Weight) -> tuple[float, float]:
        """Add a branch to the total. Returns the shares of the branches before it, and its own."""
        before = self.found.weight or ZERO
        total = before + weight
        self.found = self.found._replace(weight=total)
        return (float(before / total), float(weight / total)) if weight else (1.0, 0.0)

    def _mix_marginals(self, weight: Weight) -> Steps[None]:
        before, share = self._share_of(weight)
        if not share:
            return
        yield from self.machine.backward()
        ports, start = self.machine.ports, starts(self.layout.tree.sizes)
        for v in self.layout.tree.rank[self.layout.outer]:
            ports.marginals[start[v] : start[v + 1]] = np.arange(start[v + 1] - start[v]) == ports.fixed[v]
        marginals = share * ports.marginals[self.layout.marginal_places()]
        if self.found.marginals is not None:
            marginals += before * self.found.marginals
        self.found = self.found._replace(marginals=marginals)

    def _improve(self, weight: Weight) -> Steps[None]:
        if weight > (self.found.weight or ZERO):
            self.found = Answer(weight, assignment=(yield from self._trace_back())[0])
            yield Progress(0.0, best=self.found)

    def _resample(self, weight: Weight) -> Steps[None]:
        """Each sample moves to the new branch with that branch's share of the total as its chance."""
        _, share = self._share_of(weight)
        if not share:
            return
        number, variables, random = self.query.samples, len(self.layout.tree.sizes), self.random
        if self.found.samples is None:
            self.found = self.found._replace(samples=np.empty((number, variables), np.int32))
        moved = (random.random(number) < share).nonzero()[0]
        if len(moved) and self.found.samples is not None:
            trace = Trace.room(variables, len(moved), random.integers(1 << 62, size=1))
            self.machine.ports = self.machine.ports._replace(trace=trace)
            self.found.samples[moved] = yield from self._trace_back()

    @cached_property
    def random(self) -> "np.random.Generator":
        return np.random.default_rng(self.seed % (1 << 64))

    def _trace_back(self) -> Steps[I32]:
        """One assignment a row."""
        yield from self.machine.backward()
        ports, rank = self.machine.ports, self.layout.tree.rank
        return (ports.trace.states.reshape(len(rank), len(ports.trace.context))[rank] + ports.fixed[rank, None]).T
