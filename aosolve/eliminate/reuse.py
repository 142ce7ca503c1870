"""Elimination for many cases and changing weights, on one plan that is cut down for each case."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

import numpy as np

from aosolve.arrays import F64, U8, owners, starts
from aosolve.core import budgets, costs
from aosolve.core.cases import Cases, Totals
from aosolve.core.choices import Choices, Tracer
from aosolve.core.problem import Problem
from aosolve.core.query import Answer, Query, Task
from aosolve.core.run import Run
from aosolve.core.settings import Settings
from aosolve.core.steps import Progress, Steps
from aosolve.eliminate import cutting
from aosolve.eliminate.cutting import Aim, Bench, Whole
from aosolve.eliminate.layout import PASSES
from aosolve.eliminate.machine import Machine, Means
from aosolve.eliminate.program import NO_PASS, Program
from aosolve.eliminate.steps import MAX, SUM, UNIT
from aosolve.eliminate.tree import FIRST, FIXED, SECOND, Outline, grow_tree, terms_of
from aosolve.numbers.weight import ZERO, Weight
from aosolve.plan.contraction import Plan
from aosolve.plan.cost import ENTRY_BYTES
from aosolve.simplify.barren import Lineage
from aosolve.simplify.reduction import asked_about

LEAST_ARENA = 1 << 14


class Block(NamedTuple):
    answers: list[Answer]
    seconds: float


class ReusedPlan:
    """For a problem of tables only, each variable in some, and the last of no variable. Threads may share it."""

    def __init__(self, problem: Problem, plan: Plan, lineage: Lineage) -> None:
        sizes, tables = problem.sizes, problem.tables
        host = np.zeros(len(sizes), np.int32)
        lasting = np.ones(tables.number, bool)
        lasting[lineage.table] = False
        table = owners(tables.scope_start)
        host[tables.scope[lasting[table]]] = table[lasting[table]]
        host[lineage.var] = lineage.table
        self.problem, self.whole = problem, Whole(sizes, starts(sizes), tables, plan.pairs(), host, lineage)
        self.plan = plan
        self.idle: dict[object, list[_Worker]] = {}

    @cached_property
    def terms(self) -> float:
        """Of the whole plan, with nothing cut away."""
        sizes, scopes = self.problem.sizes, self.problem.scopes()
        if len(self.plan.conditioned):  # it was too wide to write down
            return math.inf
        return terms_of(grow_tree(Outline.plain(sizes, scopes, self.whole.pairs)))

    def answers(
        self, entries: F64, query: Query, cases: Cases, first: int, settings: Settings, most_seconds: float
    ) -> Steps[Block]:
        """To the cases from `first` on, for a slice of time. It stops before one that would take too long."""
        found, spent = list[Answer](), 0.0
        with self._worker(query, None, entries) as worker:
            for case in range(first, cases.number):
                if (seconds := worker.cut(cases, case, settings)) > most_seconds or seconds == math.inf:
                    break
                weight = yield from worker.forward()
                if not weight or query.task is Task.SUM:
                    found.append(Answer(weight))
                else:
                    yield from worker.backward()
                    if query.maximises:
                        found.append(Answer(weight, assignment=worker.assignment()))
                    else:
                        found.append(Answer(weight, None, worker.bench.ports.marginals.copy()))
                if (spent := spent + seconds) > budgets.BLOCK:
                    break
        return Block(found, spent)

    def derivatives(
        self, entries: F64, cases: Cases, multiplicity: F64, derived: U8, settings: Settings
    ) -> Steps[tuple[Totals, F64] | None]:
        """See `many.preparation`. None if a case does not fit in memory."""
        query, weights = Query(Task.MARGINALS, np.empty(0, np.int32)), Totals.zeros(cases.number)
        with self._worker(query, derived, entries) as worker:
            worker.derivatives[:] = 0
            for case in range(cases.number):
                if worker.cut(cases, case, settings) == math.inf:
                    return None
                if weight := (yield from worker.forward()):
                    ports, weights.mantissa[case], weights.exponent[case] = (
                        worker.bench.ports,
                        weight.mantissa,
                        weight.exponent,
                    )
                    ports.scale.factor, ports.scale.exponent = multiplicity[case] / weight.mantissa, -weight.exponent
                    yield from worker.backward()
            return weights, worker.derivatives[: len(entries)].copy()

    def tracer(self, entries: F64, query: Query, cases: Cases, settings: Settings) -> Steps[Tracer | None]:
        """For the first case. None if all its tables do not fit in memory together."""
        from aosolve.eliminate.ranking import trace

        worker = _Worker(self.whole, self._aim(query, None), entries)
        if worker.cut(cases, 0, settings) == math.inf:
            return None
        weight, extent, machine = (yield from worker.forward()), worker.bench.extent, worker.machine
        choices, states = Choices.room(extent.steps - extent.backward), worker.bench.ports.trace.states
        traced = trace.bind(machine.program, machine.memory, choices, states, extent.backward, extent.steps)

        def assignment() -> tuple[np.ndarray, int]:
            points = traced()
            return worker.assignment(), points

        return Tracer(weight, choices, assignment)

    def seconds(self, entries: F64, query: Query, cases: Cases, settings: Settings) -> float:
        """Predicted for the first case."""
        with self._worker(query, None, entries) as worker:
            return worker.cut(cases, 0, settings)

    @contextmanager
    def _worker(self, query: Query, derived: U8 | None, entries: F64) -> Iterator["_Worker"]:
        """One that is stopped halfway is not used again."""
        key = query.task, *(None if each is None else each.tobytes() for each in (query.over, derived))
        try:
            worker = self.idle[key].pop()
            worker.use(entries)
        except (KeyError, IndexError):
            worker = _Worker(self.whole, self._aim(query, derived), entries)
        yield worker
        if len(self.idle) >= budgets.KEPT_WORKERS and key not in self.idle:
            self.idle.clear()
        self.idle.setdefault(key, []).append(worker)

    def _aim(self, query: Query, derived: U8 | None) -> Aim:
        sizes, tables = self.problem.sizes, self.problem.tables
        asked = asked_about(self.problem, query) & (query.task is not Task.SUM)
        phase = np.where(sizes == 1, FIXED, np.where(asked | (not query.maximises), SECOND, FIRST)).astype(np.uint8)
        flags, purpose = np.zeros(tables.number, np.uint8), PASSES.get(query.task, NO_PASS)
        if derived is not None:
            flags[: len(derived)], lineage = derived, self.whole.lineage
            asked[lineage.var[flags[lineage.table] != 0]] = True
        reports, algebra = query.task is Task.MARGINALS and derived is None, MAX if query.maximises else SUM
        return Aim(purpose, asked.astype(np.uint8), reports, phase, SUM, algebra, flags)


class _Worker:
    """A bench and a machine, which grow as the cases need."""

    def __init__(self, whole: Whole, aim: Aim, entries: F64) -> None:
        self.whole, self.aim, self.entries, self.is_possible = whole, aim, entries, False
        self.derivatives = np.zeros(len(whole.tables.entries) * aim.derived.any())
        self.furnish(0, 16 * len(whole.tables.scope) + 16)

    def furnish(self, soft: int, scope_room: int) -> None:
        self.bench = Bench.room(self.whole, soft, scope_room, self.derivatives)
        self.bench.ports.tables.entries[: len(self.whole.tables.entries)] = self.whole.tables.entries
        self.bench.ports.tables.entries[: len(self.entries)] = self.entries
        self.cutter = cutting.cut.begin(self.whole, self.aim, self.bench)
        self.bench.placing.offset[UNIT] = 0
        self.enlarge(LEAST_ARENA)

    def enlarge(self, arena_entries: int) -> None:
        draft, sizes = self.bench.draft, self.bench.tree.sizes
        program = Program(draft.steps, sizes, draft.entries, self.bench.placing.offset, 0, 0, arena_entries)
        self.machine = Machine(program, self.bench.ports, Means(1), Run())

    def use(self, entries: F64) -> None:
        """They are those of the first tables."""
        if entries is not self.entries:
            self.entries = self.bench.ports.tables.entries[: len(entries)] = entries

    def cut(self, cases: Cases, case: int, settings: Settings) -> float:
        """The seconds that the case will take, which are infinite if it does not fit in memory."""
        if len(cases.weights):
            soft = np.count_nonzero(cases.state[cases.start[case] : cases.start[case + 1]] < 0)
            if soft > self.bench.soft:
                self.furnish(2 * int(soft), len(self.bench.growth.covered))
        while (status := self.cutter(cases, case)) == cutting.CRAMPED:
            if 32 * len(self.bench.growth.covered) > settings.memory_bytes:
                return math.inf
            self.furnish(self.bench.soft, 4 * len(self.bench.growth.covered))
        extent, self.is_possible = self.bench.extent, status == cutting.READY
        if status == cutting.IMPOSSIBLE:
            return costs.Reuse.CASE
        if status == cutting.HOPELESS or 2 * ENTRY_BYTES * extent.arena_entries > settings.memory_bytes:
            return math.inf
        if settings.threads != self.machine.means.threads:
            self.machine.use_threads(settings.threads)
        arithmetic = costs.Prediction.MULTIPLICATION * extent.terms + costs.Prediction.ENTRY * extent.entries
        return costs.Reuse.CASE + costs.Reuse.STEP * extent.steps + arithmetic * (3 if self.aim.purpose else 1)

    def forward(self) -> Steps[Weight]:
        extent = self.bench.extent
        if not self.is_possible:
            yield Progress(costs.Reuse.CASE)
            return ZERO
        if extent.arena_entries > self.machine.program.arena_entries:
            threads = self.machine.means.threads
            self.enlarge(extent.arena_entries)
            self.machine.use_threads(threads)
        machine, root = self.machine, extent.backward - 1
        if not (yield from machine.run_steps(UNIT + 1, extent.backward)):
            return ZERO
        return Weight(machine.memory.arena.item(machine.program.offset[root]), machine.memory.ranges.exponent[root])

    def backward(self) -> Steps[bool]:
        return self.machine.run_steps(self.bench.extent.backward, self.bench.extent.steps)

    def assignment(self) -> np.ndarray:
        return self.bench.ports.trace.states[self.bench.ranking.rank]
