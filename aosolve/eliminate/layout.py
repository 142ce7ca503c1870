"""From a problem, a query and a plan to a program that fits in memory."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, TypeVar

import numpy as np

from aosolve.arrays import I32, I64, lengths, owners, select, starts
from aosolve.core import costs
from aosolve.core.problem import Problem, Scopes
from aosolve.core.query import Query, Task
from aosolve.core.steps import Progress, Steps
from aosolve.core.tables import Tables
from aosolve.eliminate.interpreter import Ports
from aosolve.eliminate.machine import Means, NeedsExponents
from aosolve.eliminate.program import BEST_PASS, MARGINAL_PASS, NO_PASS, SAMPLE_PASS, Demand, Program, schedule
from aosolve.eliminate.steps import MAX, SUM
from aosolve.eliminate.tree import CONDITIONED, FIRST, FIXED, SECOND, Outline, StepTree, grow_tree
from aosolve.plan.contraction import Plan
from aosolve.plan.cost import ENTRY_BYTES
from aosolve.simplify.reduction import asked_about

T = TypeVar("T")

TRIFLING_BYTES = 1 << 20  # less than the scratch space of a thread or two, so allowed under any limit
TRIFLING_ENTRIES = 64  # conditioning on tables this small saves nothing
THRIFTLESS_BYTES = 8 << 20  # up to here, keeping every table for the backward pass is quickest
ENTRIES_A_THREAD = 1e7  # with fewer to make, starting a thread costs more than it saves
MOST_IN_A_BATCH = 32
PASSES = {Task.MARGINALS: MARGINAL_PASS, Task.SAMPLES: SAMPLE_PASS, Task.MAXIMUM: BEST_PASS}


class Layout(NamedTuple):
    tables: Tables  # the problem's, with one more for each variable that has none
    tree: StepTree
    program: Program
    outer: I32  # the conditioned variables of the second algebra, or of the only one
    inner: I32  # those of the first; if there are any, every outer variable is conditioned
    memory_bytes: float  # the limit that it was made for
    exponents: I64 = np.empty(0, np.int64)  # see Ports

    def ports(self, task: Task) -> Ports:
        sizes = self.tree.sizes
        marginal_start = starts(sizes if task is Task.MARGINALS else [])
        tables = self.tables._replace(scope=self.tree.rank[self.tables.scope])
        marginals = np.ones(marginal_start[-1])  # which is right for a variable with one state
        ports = Ports.of(tables, len(sizes), int(task is Task.MAXIMUM), marginals, marginal_start, np.empty(0))
        return ports._replace(exponents=self.exponents)

    def means(self, task: Task, threads: int) -> Means:
        """Threads take whole branches if there are branches, work and memory enough. Otherwise they share steps."""
        branches = 2.0 ** min(np.log2(self.tree.sizes[self.tree.rank[self.outer]]).sum(), 64)
        entries = self.tree.entries.sum(where=self.tree.varies > 0) + len(self.tree.sizes) + 1  # a branch
        wide_arenas = self.memory_bytes / (2 * arena_bytes(self.program))
        at_once = max(int(min(threads, branches / 2, branches * entries / ENTRIES_A_THREAD, wide_arenas)), 1)
        # Samples are drawn from most branches, and so need their tables at once.
        batch = min(ENTRIES_A_THREAD / entries, branches / (16 * at_once), MOST_IN_A_BATCH)
        batch = max(int(batch), 1) if at_once > 1 and task is not Task.SAMPLES else 1
        return Means(threads, at_once, batch, wide_arenas >= 1 or arena_bytes(self.program) <= TRIFLING_BYTES)

    def marginal_places(self) -> I64:
        """Where the ports hold the marginal of each state, in the problem's order."""
        return select(starts(self.tree.sizes), self.tree.rank)[1]


def arena_bytes(program: Program) -> int:
    return ENTRY_BYTES * program.arena_entries


def with_layout(
    lay: Callable[[float], Layout],
    memory_bytes: float,
    task: Task,
    threads: int,
    job: Callable[[Layout, Means], Steps[T]],
) -> Steps[T]:
    """Wide steps double the arena. Few problems have any, so only a second attempt leaves room for them."""
    layout = lay(memory_bytes)
    yield Progress(costs.Elimination.START + costs.Elimination.LAYOUT_STEP * len(layout.program.entries))
    with suppress(NeedsExponents):
        return (yield from job(layout, layout.means(task, threads)))
    return (yield from job(lay(memory_bytes // 2), Means(threads)))


def lay_out(
    problem: Problem, query: Query, plan: Plan, memory_bytes: float, is_open: bool = False, goes_back: bool = True
) -> Layout:
    """Conditions on more variables than the plan does if its estimate of memory was too low.

    If it `is_open`, the last step is left out, and the root is a table on the variables of that step's input table.
    """
    tables, pairs = (problem.tables, plan.pairs()[:-2]) if is_open else _complete(problem, plan)
    task = query.task if goes_back else Task.SUM
    asked = asked_about(problem, query)
    is_outer = asked | (query.task in (Task.MARGINALS, Task.SAMPLES))
    phase = np.where(problem.sizes == 1, FIXED, np.where(is_outer, SECOND, FIRST)).astype(np.uint8)
    phase[plan.conditioned] = CONDITIONED
    algebras = (SUM, MAX) if query.maximises else (MAX, SUM)
    outline = Outline(problem.sizes, Scopes(tables.scope_start, tables.scope), pairs, phase, algebras)
    while True:
        if (phase[~is_outer] == CONDITIONED).any():
            phase[phase == SECOND] = CONDITIONED
        tree = grow_tree(outline)
        if program := _fitting_program(tree, task, asked, max(memory_bytes, TRIFLING_BYTES)):
            break
        phase[_relieving_variable(tree, phase)] = CONDITIONED
    conditioned = (phase == CONDITIONED).nonzero()[0].astype(np.int32)
    outer, inner = conditioned[is_outer[conditioned]], conditioned[~is_outer[conditioned]]
    return Layout(_indicators(tables, query, asked), tree, program, outer, inner, memory_bytes)


def _fitting_program(tree: StepTree, task: Task, asked: np.ndarray, memory_bytes: float) -> Program | None:
    largest = tree.entries.max()
    if largest * ENTRY_BYTES > memory_bytes:
        return None
    wanted = np.empty(len(asked), np.uint8)
    wanted[tree.rank] = asked & (task is Task.MARGINALS)
    program = _leanest(tree, Demand(PASSES.get(task, NO_PASS), wanted), memory_bytes)
    return program if arena_bytes(program) <= memory_bytes or largest <= TRIFLING_ENTRIES else None


def _complete(problem: Problem, plan: Plan) -> tuple[Tables, I32]:
    """The tables and the steps' operands, with tables of ones multiplied in for the variables that have none."""
    tables, pairs = problem.tables, plan.pairs()
    free = (np.bincount(tables.scope, minlength=len(problem.sizes)) == 0).nonzero()[0].astype(np.int32)
    if not len(free):
        return tables if tables.number else Tables.of([([], np.ones(1))]), pairs
    entry_start = starts(problem.sizes[free])
    joined = tables.join(Tables(np.arange(len(free) + 1), free, entry_start, np.ones(entry_start[-1])))
    pairs[pairs >= tables.number] += len(free)
    added = np.arange(max(tables.number, 1), joined.number)
    products = joined.number - 2 + added
    products[:1] *= tables.number > 1  # without a step, the product so far is the first table
    return joined, np.concatenate([pairs, np.stack([products, added], axis=1)], axis=None, dtype=np.int32)


def _indicators(tables: Tables, query: Query, asked: np.ndarray) -> Tables:
    """A table that acts only through its zeros becomes one of zeros and ones."""
    if query.task is Task.COUNT:
        return tables.indicators()
    if not query.is_projected:
        return tables
    hidden = np.bincount(owners(tables.scope_start), ~asked[tables.scope], tables.number) > 0
    entries = np.where(hidden.repeat(lengths(tables.entry_start)), np.sign(tables.entries), tables.entries)
    return tables._replace(entries=entries)


def _leanest(tree: StepTree, demand: Demand, memory_bytes: float) -> Program:
    """Computing tables a second time costs less than fresh memory for them all, unless it saves little."""
    whole = schedule(tree, demand)
    if demand.purpose == NO_PASS or arena_bytes(whole) <= min(THRIFTLESS_BYTES, memory_bytes):
        return whole
    balanced = math.sqrt(tree.entries.sum() / tree.entries.max())
    lean = min((schedule(tree, demand, 1 + balanced * factor) for factor in (0.5, 1, 1.5, 2.5)), key=arena_bytes)
    return lean if arena_bytes(lean) < 0.8 * arena_bytes(whole) or arena_bytes(whole) > memory_bytes else whole


def _relieving_variable(tree: StepTree, phase: np.ndarray) -> int:
    """The one that weighs most in the large tables, and of the second algebra if one of those weighs much at all."""
    steps, log_sizes = tree.steps, np.log(tree.sizes)
    scope, step_of = steps.scope[: steps.end[-1]], np.arange(len(steps.end)).repeat(steps.end - steps.begin)
    log_entries = np.bincount(step_of, log_sizes[scope])
    weight = np.bincount(scope, np.exp(log_entries - log_entries.max())[step_of], len(phase))[tree.rank]
    outer_weight = weight * (phase == SECOND)
    return int((outer_weight if outer_weight.max() > 0.1 * weight.max() else weight).argmax())
