"""A plan in stretches, each with its own conditioned variables. They pass messages up, and then the answer down."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from aosolve.arrays import F64, I32, I64, select, starts
from aosolve.core.problem import Problem
from aosolve.core.query import Answer, Query, Task
from aosolve.core.run import Run
from aosolve.core.settings import Settings
from aosolve.core.steps import Progress, Steps, quietly, relayed
from aosolve.core.tables import Tables
from aosolve.eliminate.branches import sweep
from aosolve.eliminate.layout import Layout, lay_out, with_layout
from aosolve.eliminate.machine import Machine, Means
from aosolve.eliminate.messages import Border, Extending, Message, Sending
from aosolve.eliminate.tally import Tally
from aosolve.jit.simd import LANES
from aosolve.numbers.weight import ZERO, Weight
from aosolve.plan.contraction import Plan
from aosolve.plan.stretches import plan_towards
from aosolve.simplify.reduction import asked_about, product

B = TypeVar("B", bound=Border)
T = TypeVar("T")

PLAIN_SPAN = 700  # a message whose exponents lie further apart keeps one for each entry
NO_MODULI = np.empty(0)


class Part(NamedTuple):
    """A stretch as a problem of its own, with a table on each neck."""

    problem: Problem
    exponents: I64  # see Layout
    shift: int  # the power of two that was taken out of the messages
    open_leaf: int | None  # the neck on which the root is a table. It holds ones, and not a message
    goes_back: bool


class Passes:
    """The messages have the problem's variables. Those of a stretch are numbered as in its network."""

    def __init__(self, problem: Problem, query: Query, settings: Settings, run: Run, plan: Plan) -> None:
        if query.task is Task.COUNT:
            problem = problem._replace(tables=problem.tables.indicators())
        self.problem, self.query, self.settings, self.run = problem, query, settings, run
        self.stretches, self.memory_bytes = plan.stretches, settings.memory_bytes - plan.reserved_bytes
        self.is_free = np.bincount(problem.tables.scope, minlength=len(problem.sizes)) == 0
        self.messages: dict[int, Message] = {}  # by the stretch below its neck, whichever way it goes
        self.roundings = 0
        self.done, seconds = 0.0, np.array([stretch.seconds for stretch in plan.stretches])
        self.shares = (seconds / seconds.sum() / (1 if query.is_total else 2)).tolist()

    def answer(self) -> Steps[Answer]:
        weight = yield from self.upwards()
        if not self.query.maximises:
            weight *= product(self.problem.sizes[self.is_free].astype(float))
        if self.query.is_total or not weight:
            return Answer(weight)
        if self.query.task is Task.MARGINALS:
            return Answer(weight, marginals=(yield from self.marginals()))
        rows = yield from self.rows()
        return Answer(weight, assignment=rows[0]) if self.query.maximises else Answer(weight, samples=rows)

    def count(self) -> Steps[int]:
        from aosolve.eliminate.counting import exactly

        def residue(primes: I64) -> Steps[list[int]]:
            self.done = 0.0
            return [int((yield from self.upwards(np.full(LANES, float(primes[0])))))]

        estimate = yield from quietly(self.upwards())
        count = yield from exactly(estimate, self.roundings + self.run.statistics.get("branches", 0), residue)
        return count * math.prod(self.problem.sizes[self.is_free].tolist())

    def upwards(self, moduli: F64 = NO_MODULI) -> Steps[Weight]:
        for k, stretch in enumerate(self.stretches):
            self.messages[k] = yield from self.watched(k, self.send(k, stretch.border, moduli))
            if not self.messages[k].mantissas.any():
                return ZERO
            for below in stretch.below if self.query.is_total else ():
                del self.messages[below]
        _, (mantissa,), (exponent,) = self.messages[len(self.stretches) - 1]
        return Weight(mantissa, exponent)

    def marginals(self) -> Steps[F64]:
        sizes, start = self.problem.sizes, self.problem.state_start()
        marginals, asked = (1 / sizes).repeat(sizes), asked_about(self.problem, self.query)
        for k, stretch in reversed(list(enumerate(self.stretches))):
            if len(wanted := np.flatnonzero(asked[stretch.variables]).astype(np.int32)):
                found = yield from self.watched(k, self.marginals_of(k, Query(Task.MARGINALS, wanted)))
                own = select(starts(sizes[stretch.variables]), wanted)[1]
                marginals[select(start, stretch.variables[wanted])[1]] = found[own]
            downwards = {}
            for neck, below in enumerate(stretch.below):
                downwards[below] = yield from quietly(self.send(k, len(stretch.tables) + neck))
            self.messages |= downwards
        return marginals

    def marginals_of(self, k: int, query: Query) -> Steps[F64]:
        def job(layout: Layout, means: Means) -> Steps[Answer]:
            return Tally(layout, query, 0).answer(Machine(layout.program, layout.ports(query.task), means, self.run))

        marginals = (yield from self.work_on(k, self.part(k, None), query, job)).marginals
        assert marginals is not None
        return marginals

    def rows(self) -> Steps[I32]:
        """The best assignment, or the samples."""
        sizes, random = self.problem.sizes, None
        rows = np.zeros((1 if self.query.maximises else self.query.samples, len(sizes)), np.int32)
        if not self.query.maximises:
            random = np.random.default_rng(self.settings.seed % (1 << 64))
            rows[:, self.is_free] = random.integers(sizes[self.is_free], size=(len(rows), self.is_free.sum()))
        for k, stretch in reversed(list(enumerate(self.stretches))):
            make = partial(Extending, rows=rows[:, stretch.variables], random=random)
            extended = yield from self.watched(
                k, self.sweep(k, self.part(k, stretch.border), Query(self.query.task), make)
            )
            rows[:, stretch.variables] = extended.rows
        return rows

    def send(self, k: int, leaf: int, moduli: F64 = NO_MODULI) -> Steps[Message]:
        """What the stretch and the messages on its other necks say of the variables of this one."""
        query, part = Query(Task.MAXIMUM if self.query.maximises else Task.SUM), self.part(k, leaf, False)
        sent = yield from self.sweep(k, part, query, partial(Sending, maximises=query.maximises), moduli)
        return Message(self.stretches[k].variables[sent.scope], sent.mantissas, sent.exponents + part.shift)

    def sweep(
        self, k: int, part: Part, query: Query, make: Callable[[Layout, I32], B], moduli: F64 = NO_MODULI
    ) -> Steps[B]:
        def job(layout: Layout, means: Means) -> Steps[B]:
            assert part.open_leaf is not None
            self.roundings += 2 * int(layout.tree.entries.sum())
            gatherer, means = (
                make(layout, layout.tables.scope_of(part.open_leaf)),
                means._replace(batch=1, moduli=moduli),
            )
            yield from sweep(layout, Machine(layout.program, layout.ports(query.task), means, self.run), gatherer)
            return gatherer

        return self.work_on(k, part, query, job)

    def work_on(self, k: int, part: Part, query: Query, job: Callable[[Layout, Means], Steps[T]]) -> Steps[T]:
        stretch, is_open = self.stretches[k], part.open_leaf is not None
        plan = plan_towards(stretch, stretch.border if part.open_leaf is None else part.open_leaf)

        def lay(memory_bytes: float) -> Layout:
            layout = lay_out(part.problem, query, plan, memory_bytes, is_open, part.goes_back)
            return layout._replace(exponents=part.exponents)

        return with_layout(lay, self.memory_bytes, query.task, self.settings.threads, job)

    def part(self, k: int, open_leaf: int | None, goes_back: bool = True) -> Part:
        stretch, sizes = self.stretches[k], self.problem.sizes[self.stretches[k].variables]
        own, graph = self.problem.tables.take(stretch.tables), stretch.network.graph
        necks, exponents, shift = [], [np.zeros(len(own.entries), np.int64)], 0
        for leaf, neck in enumerate([*stretch.below, k], own.number):
            if leaf == open_leaf:
                scope = graph.var[graph.start[leaf] : graph.start[leaf + 1]]
                mantissas, powers = np.ones(sizes[scope].prod()), np.zeros(sizes[scope].prod(), np.int64)
            else:
                variables, mantissas, powers = self.messages[neck]
                scope, top = (
                    stretch.variables.searchsorted(variables).astype(np.int32),
                    int(powers[mantissas > 0].max()),
                )
                powers, shift = np.where(mantissas > 0, powers - top, 0), shift + top
            necks.append((scope, mantissas))
            exponents.append(powers)
        tables = own._replace(scope=stretch.variables.searchsorted(own.scope).astype(np.int32)).join(Tables.of(necks))
        entries, powers = tables.entries, np.concatenate(exponents)
        if powers.min() >= -PLAIN_SPAN:
            entries, powers = np.ldexp(entries, powers), np.empty(0, np.int64)
        else:
            entries, further = np.frexp(entries)
            powers += further
        return Part(Problem(sizes, tables._replace(entries=entries)), powers, shift, open_leaf, goes_back)

    def watched(self, k: int, steps: Steps[T]) -> Steps[T]:
        """What a stretch has found so far is no bound on the whole."""
        begin, self.done = self.done, self.done + self.shares[k]
        return relayed(steps, lambda slice_: Progress(slice_.work, begin + self.shares[k] * (slice_.done or 0)))
