"""A query's answer, put together from the conditioned branches."""

from functools import cached_property

import numpy as np

from aosolve.arrays import F64, I32
from aosolve.eliminate.branches import sweep
from aosolve.eliminate.layout import Layout
from aosolve.eliminate.machine import Machine
from aosolve.eliminate.trace import Trace
from aosolve.engine import Answer, Progress, Query, Steps, Task
from aosolve.numbers.weight import ZERO, Weight


class Tally:
    """Of the branches so far. A COUNT is tallied as a weight."""

    def __init__(self, layout: Layout, query: Query, seed: int) -> None:
        self.layout, self.query, self.seed = layout, query, seed
        self.weight = ZERO
        self.marginals: F64 | None = None
        self.assignment: I32 | None = None
        self.samples: I32 | None = None

    def answer(self, machine: Machine) -> Steps[Answer]:
        yield from sweep(self.layout, machine, self)
        return Answer(self.weight, None, self.marginals, self.assignment, self.samples)

    def evaluate(self, machine: Machine) -> Steps[Weight]:
        weight = yield from machine.forward()
        if weight and self.query.task is Task.MARGINALS:
            yield from machine.backward()
        return weight

    def merge(self, value: Weight, other: Weight) -> Weight:
        return value + other if self.query.task is Task.MAXIMUM else max(value, other)

    def gather(self, machine: Machine, value: Weight) -> Steps[None]:
        if self.query.task is Task.MAXIMUM:
            if value > self.weight:
                self.weight, self.assignment = value, (yield from self._trace_back(machine))[0]
                yield Progress(0.0, best=Answer(self.weight, assignment=self.assignment))
        elif value:
            before, self.weight = self.weight, self.weight + value
            if self.query.task is Task.MARGINALS:
                self._mix_marginals(machine, float(before / self.weight), float(value / self.weight))
            elif self.query.task is Task.SAMPLES:
                yield from self._resample(machine, float(value / self.weight))

    def _mix_marginals(self, machine: Machine, earlier_share: float, share: float) -> None:
        marginals, start, fixed = machine.ports.marginals, machine.ports.marginal_start, machine.ports.fixed
        for v in self.layout.tree.rank[self.layout.outer]:
            marginals[start[v] : start[v + 1]] = 0
            marginals[start[v] + fixed[v]] = 1
        earlier = 0 if self.marginals is None else earlier_share * self.marginals
        self.marginals = earlier + share * marginals[self.marginal_places]

    def _resample(self, machine: Machine, share: float) -> Steps[None]:
        """Each sample moves to the new branch with that branch's share of the total as its chance."""
        variables = len(self.layout.tree.sizes)
        if self.samples is None:
            self.samples = np.empty((self.query.samples, variables), np.int32)
        moved = (self.random.random(len(self.samples)) < share).nonzero()[0]
        if len(moved):
            machine.use_trace(Trace.room(variables, len(moved), self.random.integers(1 << 62, size=1)))
            self.samples[moved] = yield from self._trace_back(machine)

    def _trace_back(self, machine: Machine) -> Steps[I32]:
        """One assignment a row."""
        yield from machine.backward()
        trace, rank = machine.ports.trace, self.layout.tree.rank
        states = trace.states.reshape(len(rank), len(trace.context))[rank]
        states += machine.ports.fixed[rank, None]
        return states.T

    @cached_property
    def marginal_places(self) -> np.ndarray:
        return self.layout.marginal_places()

    @cached_property
    def random(self) -> "np.random.Generator":
        return np.random.default_rng(self.seed % (1 << 64))
