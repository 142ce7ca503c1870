"""The best assignment, of all the variables or of some with the rest summed out.

Small buckets are eliminated first, which for most marginal MAP questions leaves nothing to sum. Then three methods take
turns, and share the best assignment and the bound: a search with a dynamic order on soft arc consistency, which wins
where the linear relaxation is close or the network never falls apart; AND/OR search on mini-buckets, which wins where
the width is moderate; and local search.
"""

import math
from functools import partial
from itertools import chain

import numpy as np

from aosolve.arrays import I32, owners
from aosolve.core import budgets, costs
from aosolve.core.forms import Forms
from aosolve.core.problem import Problem
from aosolve.core.query import Answer, Query, Task
from aosolve.core.run import Run
from aosolve.core.settings import Settings
from aosolve.core.steps import Progress, Steps
from aosolve.core.unproved import Unproved
from aosolve.errors import InputError
from aosolve.numbers.weight import ZERO, Weight
from aosolve.optimise.cost_shifting import Shifter
from aosolve.optimise.deepening import Deepening
from aosolve.optimise.incumbent import TIE, Incumbent
from aosolve.optimise.peeling import Peeling
from aosolve.optimise.turns import LocalSearch, Method, take_turns
from aosolve.simplify.pipeline import as_tables
from aosolve.simplify.recode import restrict
from aosolve.simplify.reduction import asked_about, product, reordered


def solve(problem: Problem, query: Query, settings: Settings, run: Run, method: str = "all") -> Steps[Answer]:
    """With the method "and-or", only AND/OR branch and bound runs."""
    if not query.maximises:
        raise InputError(f"branch and bound finds the best assignment, not {query.task.value}")
    reduction = as_tables(problem, query, settings)
    optimiser = Optimiser(reduction.problem, reduction.query.over, reordered(settings, reduction.origin), run)
    with run.phase("search"):
        return (yield from reduction.lifted(optimiser.solve(method == "all")))


class Optimiser:
    """On a problem of tables only."""

    def __init__(self, problem: Problem, over: I32 | None, settings: Settings, run: Run) -> None:
        self.problem, self.maximised, self.run = problem, asked_about(problem, Query(Task.MAXIMUM, over)), run
        with np.errstate(divide="ignore"):
            logs = problem._replace(tables=problem.tables._replace(entries=np.log2(problem.tables.entries)))
        self.peeling = Peeling.of(logs, self.maximised)
        self.logs, self.constant = self.peeling.remainder()
        is_maximised = self.maximised[self.peeling.kept]
        self.over = None if is_maximised.all() else is_maximised.nonzero()[0].astype(np.int32)
        self.settings, self.threads = reordered(settings, self.peeling.kept)._replace(threads=1), settings.threads
        self.incumbent = Incumbent(self.logs)
        run.statistics |= {"nodes": 0, "dead_ends": 0}
        tables = self.logs.tables
        self.incumbent.cap(np.maximum.reduceat(tables.entries, tables.entry_start[:-1]).sum() + self.slack(), None)

    def solve(self, is_whole: bool) -> Steps[Answer]:
        yield Progress(costs.SoftConsistency.START + costs.SoftConsistency.STATE * len(self.problem.tables.entries))
        if self.constant == -math.inf or self.incumbent.bound == -math.inf:
            return Answer(ZERO)
        if not len(self.logs.sizes):
            self.incumbent.offer(self.logs.sizes)
        yield from self.search(is_whole)
        if self.incumbent.states is None:
            return Answer(ZERO)
        states = self.peeling.completed(self.incumbent.states)
        return Answer((yield from self.weigh(states, math.inf, self.threads)), assignment=states)

    def slack(self) -> float:
        """By how much summing can raise a weight above that of the best complete assignment."""
        return float(np.log2(self.logs.sizes[~self.maximised[self.peeling.kept]]).sum())

    def best(self) -> Unproved:
        incumbent = self.incumbent
        bound = Weight.of_log2(incumbent.bound + self.constant + 2 * TIE)
        if incumbent.states is None:
            return Unproved(ZERO, bound)
        states = self.peeling.completed(incumbent.states)
        is_exact = self.maximised.all()
        weight = self.product(states) if is_exact else Weight.of_log2(incumbent.value + self.constant - TIE)
        return Unproved(weight, bound, found=Answer(assignment=states))

    def search(self, is_whole: bool) -> Steps[None]:
        incumbent, shifter, shifted = self.incumbent, None, self.logs
        if incumbent.is_proved:
            return
        if is_whole or self.over is None:
            shifter = Shifter(self.logs)
            entries = yield from shifter.improve(
                budgets.FIRST_ROUND + budgets.FIRST_ROUND_PER_TERM * len(shifted.tables.scope)
            )
            shifted = shifted._replace(tables=shifted.tables._replace(entries=entries))
            if np.maximum.reduceat(entries, shifted.tables.entry_start[:-1]).min() == -math.inf:
                return
        spent, reported = 0.0, -math.inf
        for work in take_turns(self.methods(is_whole, shifter, shifted), incumbent, self.threads):
            self.run.statistics |= incumbent.counts | incumbent.sizes
            if incumbent.is_proved and self.maximised.all():  # a report now could end the run as merely close
                return
            spent += work
            if is_due := incumbent.has_changed and spent > reported + budgets.BETWEEN_REPORTS:
                incumbent.has_changed, reported = False, spent
            yield Progress(work, unproved=self.best() if is_due else None)

    def methods(self, is_whole: bool, shifter: Shifter | None, shifted: Problem) -> list[Method]:
        incumbent, is_mpe = self.incumbent, self.over is None
        large, small = (self.settings._replace(memory_bytes=int(k * self.settings.memory_bytes)) for k in (0.6, 0.2))
        prove = partial(self.prove, shifter if is_mpe else None, large)
        methods = [Method("rounds", incumbent, prove, budgets.BEFORE_ROUNDS if is_whole and is_mpe else 0.0)]
        if is_whole:
            improve = partial(self.improve, shifted, small) if is_mpe else partial(self.guess, small)
            methods.append(LocalSearch("local", incumbent, improve, budgets.BEFORE_LOCAL_SEARCH if is_mpe else 0.0))
        return [*methods, Deepening(shifted, incumbent, small)] if is_whole and is_mpe else methods

    def prove(self, shifter: Shifter | None, settings: Settings, own: Incumbent) -> Steps[None]:
        """Like the next, its module is imported only if it gets a turn."""
        from aosolve.optimise.branch_and_bound import Rounds

        yield from Rounds(self.logs, self.over, own, partial(self.offer, own), settings).prove(shifter)

    def improve(self, shifted: Problem, settings: Settings, own: Incumbent) -> Steps[None]:
        from aosolve.optimise.improving import improve

        yield from improve(self.logs, shifted, own, settings)

    def guess(self, settings: Settings, own: Incumbent) -> Steps[None]:
        """The best complete assignment is a good guess at a marginal MAP."""
        whole, tried = Optimiser(self.problem, None, settings._replace(order="minfill"), Run()), -math.inf
        for progress in chain(whole.solve(is_whole=True), [Progress(0.0)]):
            yield progress
            if whole.incumbent.states is not None and whole.incumbent.value > tried:
                tried, states = whole.incumbent.value, whole.peeling.completed(whole.incumbent.states)
                yield from self.offer(own, states[self.peeling.kept], budgets.SLICE)

    def offer(self, own: Incumbent, states: I32, seconds: float) -> Steps[None]:
        """Where the sum under an assignment would take too long, the weight of its one term stands for it."""
        own.offer(states)
        if self.over is None or (key := states[self.over].tobytes()) in own.weighed:
            return
        if weight := (yield from self.weigh(self.peeling.completed(states), seconds)):
            own.offer(states, weight.log10 / math.log10(2) - self.constant)
            own.weighed |= {key}

    def weigh(self, states: I32, seconds: float, threads: int = 1) -> Steps[Weight | None]:
        """With the other variables summed out, unless that would take longer."""
        if self.maximised.all():
            return self.product(states)
        from aosolve.eliminate.planned import solve_if_quick

        alive = (~self.maximised).repeat(self.problem.sizes).astype(np.uint8)
        alive[self.problem.state_start()[:-1] + states] = 1
        rest = restrict(self.problem, Query(Task.SUM), alive)
        settings = self.settings._replace(memory_bytes=self.settings.memory_bytes // 5, threads=threads)
        yield Progress(costs.Question.OVERHEAD)
        answer = yield from solve_if_quick(
            rest.problem, rest.query, settings, seconds, min(seconds, budgets.WEIGHING) / 5
        )
        return answer and rest.lift(answer).weight

    def product(self, states: I32) -> Weight:
        tables = self.problem.tables
        terms = Forms.of(self.problem.sizes, tables.scope_start, tables.scope).stride * states[tables.scope]
        offsets = np.bincount(owners(tables.scope_start), terms, tables.number).astype(np.int64)
        return product(tables.entries[tables.entry_start[:-1] + offsets])
