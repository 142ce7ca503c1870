"""AND/OR branch and bound for the best assignment, in rounds of growing mini-buckets (Marinescu and Dechter 2009).

Each round searches for about as long as its heuristic took to build. So an easy model pays for small tables only, and
a hard one ends up with the largest that memory holds.
"""

import math
from collections.abc import Callable

import numpy as np

from aosolve.arrays import F64, I32
from aosolve.core import budgets, costs
from aosolve.core.problem import Problem
from aosolve.core.settings import Settings
from aosolve.core.steps import Progress, Steps
from aosolve.numbers.random import Stream
from aosolve.optimise.cost_shifting import Shifter
from aosolve.optimise.incumbent import TIE, Incumbent
from aosolve.optimise.pruning import FINISHED, UNASSIGNED, Bounded, advance, complete
from aosolve.plan.ordering import find_order
from aosolve.relax.messages import Messages, equal_weights
from aosolve.relax.mini_buckets import MiniBuckets
from aosolve.search.space import ROOT, Space

FIRST_ENTRIES, GROWTH, MOST_ENTRIES = 1 << 8, 8, 1 << 23  # of one mini-bucket
SLICE_MOVES = 500_000
COUNTERS = ("nodes", "dead_ends", "cache_hits")

Offer = Callable[[I32, float], Steps[None]]  # takes an assignment, and the work that weighing it may take


class Rounds:
    """On a problem of log2 tables, maximised over `over` or over all its variables."""

    def __init__(
        self, problem: Problem, over: I32 | None, incumbent: Incumbent, offer: Offer, settings: Settings
    ) -> None:
        self.problem, self.over, self.incumbent, self.offer, self.settings = problem, over, incumbent, offer, settings

    def prove(self, shifter: Shifter | None) -> Steps[None]:
        space, most_entries, log_tables = None, FIRST_ENTRIES, self.problem.tables.entries
        seconds = first_round_seconds(self.problem)
        while not self.incumbent.is_proved:
            if shifter:
                log_tables = yield from shifter.improve(seconds / 2)
            space = yield from self.narrower(space, seconds / 2)
            buckets = MiniBuckets.within(space, most_entries, self.settings)
            messages = Messages.of(buckets, log_tables, equal_weights(buckets) * ~space.flags(self.over)[buckets.var])
            is_last = buckets.most_entries < most_entries or most_entries >= MOST_ENTRIES
            seconds = 2 * max(seconds, messages.seconds().sum())
            self.incumbent.cap((yield from messages.forward()), "rounds")
            entries = messages.entries
            del messages
            self.incumbent.sizes["table_entries"] = len(entries)
            if not self.incumbent.is_proved:
                yield from self.search(space, buckets, entries, math.inf if is_last else seconds)
            most_entries *= GROWTH
            del entries

    def narrower(self, space: Space | None, seconds: float) -> Steps[Space]:
        """Another try for a narrow order, as each round can afford more."""
        settings = self.settings._replace(seed=self.settings.seed + int(seconds / budgets.FIRST_ROUND * 100))
        order = yield from find_order(self.problem.sizes, self.problem.scopes(), settings, self.over, 64, seconds)
        other = Space.of(self.problem, order, self.settings.space == "or")
        space = space if space and space.buckets.width <= other.buckets.width else other
        self.incumbent.sizes |= space.statistics()
        return space

    def search(self, space: Space, buckets: MiniBuckets, entries: F64, seconds: float) -> Steps[None]:
        """For at most about that long."""
        search = Bounded.of(space, buckets, entries, self.over, self.settings)
        yield from self.offer(_completed(space, search), min(seconds, budgets.WEIGHING))
        search.path.limit[ROOT], status = entries[-1] - self.incumbent.value - TIE, search.path.status
        budget, spent, next_offer = int(min(SLICE_MOVES, seconds / costs.BranchAndBound.MOVE)), 0.0, 0.0
        while status.child != FINISHED and spent < seconds:
            work = advance(search, budget) * costs.BranchAndBound.MOVE
            search, spent = search.with_room(self.settings), spent + work
            self.incumbent.counts.update({name: getattr(status, name) for name in COUNTERS})
            status.nodes = status.dead_ends = status.cache_hits = 0
            yield Progress(work)
            if status.child != FINISHED and spent >= min(seconds, next_offer + budgets.BETWEEN_OFFERS):
                next_offer = 1.2 * spent
                yield from self.offer(_completed(space, search), min(spent, budgets.WEIGHING))
        if status.child == FINISHED:
            if search.path.best_gate[ROOT]:
                self.incumbent.offer(_completed(space, search), float(entries[-1] - search.path.best[ROOT]))
            self.incumbent.cap(-math.inf, "rounds")


def first_round_seconds(problem: Problem) -> float:
    return max(budgets.FIRST_ROUND, budgets.FIRST_ROUND_PER_TERM * len(problem.tables.scope))


def _completed(space: Space, search: Bounded) -> I32:
    """What the search knows, as an assignment."""
    state = _best_known(search)
    complete(search.buckets, search.entries, state, np.empty(space.tree.size.max()))
    return state[space.position]


def _best_known(search: Bounded) -> I32:
    """The path down to the first variable that has a solved state, with the subproblems solved along it."""
    own, state = search.path, np.full(len(search.maximised), UNASSIGNED, np.int32)
    path, gates = [int(own.status.variable)], []
    while path[-1] != ROOT:
        path.append(int(search.tree.parent[path[-1]]))
    for v in reversed(path):
        if own.best_gate[v] or v == path[0]:
            gates.append(own.best_gate[v])
            break
        state[v] = own.state[v]
        gates.append(own.spent_gate[v])
    search.circuit.assign(gates, own.state_start, state, Stream())
    return state
