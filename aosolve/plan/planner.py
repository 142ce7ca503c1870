"""The search for a cheap plan: greedy orders to start from, annealing, and conditioning to fit the memory."""

import math
from random import Random

import numpy as np

from aosolve.arrays import I32, lengths
from aosolve.engine import Progress, Query, Settings, Steps, Task, finish
from aosolve.model.problem import Scopes
from aosolve.plan.conditioning import MOST_BITS, condition, plan_of, seconds_of
from aosolve.plan.contraction import Plan
from aosolve.plan.cost import costs_of
from aosolve.plan.graph import Hypergraph
from aosolve.plan.ordering import POSTPONED, greedy_order, postpone
from aosolve.plan.pseudo_tree import tree_of
from aosolve.plan.rule import Rule, uniform
from aosolve.plan.tree import MAXIMISED, SUMMED, Network, Tree, bucket_children, hosts, survey

_EFFORT = 0.6  # planning goes on until it has taken this share of the predicted run
_NEGLIGIBLE_SECONDS = 0.004  # a run this short does not repay loading the annealer
_MOST_SCOPE_ENTRIES = 20_000_000


def find_plan(sizes: I32, scopes: Scopes, query: Query, settings: Settings, work_seconds: float = 10) -> Steps[Plan]:
    """Plan for as long as the predicted run justifies, up to `work_seconds`."""
    planner = Planner(sizes, scopes, query, settings)
    yield from planner.improve(work_seconds)
    return planner.best


class Planner:
    """Plans the contraction of tables with these scopes, in turns of any length. Making one does no work yet."""

    def __init__(self, sizes: I32, scopes: Scopes, query: Query, settings: Settings) -> None:
        self.spent = 0.0  # nominal seconds
        self._settings, self._random = settings, Random(settings.seed)
        self._maximised = np.zeros(len(sizes), bool)
        if query.task is Task.MAXIMUM and query.over is not None:
            self._maximised[query.over] = True
        role = np.where(self._maximised, MAXIMISED, SUMMED).astype(np.uint8)
        self._network = Network(Hypergraph.of(len(sizes), scopes), np.log2(sizes), role, costs_of(query))
        self._best: Plan | None = None
        self._exhausted = False
        self._turns = self._search()

    @property
    def best(self) -> Plan:
        """The quickest plan so far. It fits in memory; if it is far out of reach, its seconds are infinite."""
        if self._best is None:
            finish(self.improve(0))
        assert self._best is not None
        return self._best

    @property
    def settled(self) -> bool:
        """Whether more planning is unlikely to save the time that it takes."""
        if self._best is None:
            return False
        return self._exhausted or self._best.seconds < max(self.spent / _EFFORT, _NEGLIGIBLE_SECONDS)

    def improve(self, work_seconds: float) -> Steps[None]:
        """Plan for about this long, or until settled; in any case until there is a plan."""
        stop = self.spent + work_seconds
        while self._best is None or (self.spent < stop and not self.settled):
            progress = next(self._turns, None)
            if progress is None:
                self._exhausted = True
            else:
                self.spent += progress.work
                yield progress

    def _search(self) -> Steps[None]:
        network = self._network
        if len(network.graph.start) == 1:
            self._best = self._plan_nothing()._replace(seconds=0.0)
            return
        self._host = hosts(network.graph)
        best = yield from self._start(0)
        if best is None:
            self._best = self._plan_nothing()
            return
        yield from self._offer(best)
        yield Progress(0.0)
        from aosolve.plan.anneal import Schedule, anneal

        sweeps = 40
        while len(best.core()) > 1:
            starts = []
            for _ in range(1 + sweeps // 150):
                starts.append((yield from self._start(0.5)) or best)
            for tree, hot in (min(starts, key=_seconds), 0.7), (None, 0.35):
                tree = tree or best
                child = yield from anneal(network, tree, Schedule(sweeps, hot, 0.15), self._random)
                tree = survey(network, child, 2 * len(tree.var))
                best = min(best, tree, key=_seconds)
                yield from self._offer(tree)
                yield Progress(tree.work())
            sweeps = min(2 * sweeps, 20_000)

    def _start(self, noise: float) -> Steps[Tree | None]:
        """The tree of a randomised greedy order, unless it is too wide to write down."""
        network, n = self._network, len(self._maximised)
        weight = np.maximum((4 * network.bits + 0.5).astype(np.int32), 1)
        bias = uniform(n, self._random) * (1 + 16 * noise) + POSTPONED * self._maximised
        order = np.empty(n, np.int32)
        yield from greedy_order(network.graph, Rule(weight, bias, 1.0, 0.0), order)
        buckets = tree_of(network.graph, postpone(order, self._maximised))
        entries = int(buckets.context_size.sum()) + n + len(network.graph.var)
        if buckets.width > MOST_BITS or entries > _MOST_SCOPE_ENTRIES + 8 * len(network.graph.var):
            return None
        tree = survey(network, bucket_children(network.graph, self._host, buckets), 4 * entries)
        yield Progress(2 * tree.work())
        return tree

    def _offer(self, tree: Tree) -> Steps[None]:
        """Make the tree fit in memory, and keep its plan if that is the quickest."""
        network, to_beat = self._network, self._best.seconds if self._best else math.inf
        if _seconds(tree) < to_beat:
            network, tree = yield from condition(network, tree, max(self._settings.memory_bytes, 1))
        if self._best is None or seconds_of(network, tree) < to_beat:
            self._best = plan_of(network, tree, self._maximised)

    def _plan_nothing(self) -> Plan:
        """Enumeration: condition on every variable, and multiply the tables in a row."""
        graph = self._network.graph
        m = len(graph.start) - 1
        left, right = np.arange(m - 1, 2 * m - 2, dtype=np.int32), np.arange(1, m, dtype=np.int32)
        left[:1] = 0
        used = lengths(graph.member_start).nonzero()[0].astype(np.int32)
        return Plan(left, right, postpone(used, ~self._maximised), math.inf, self._network.costs.entry_bytes * m, 0)


def _seconds(tree: Tree) -> float:
    return float(tree.seconds.sum())
