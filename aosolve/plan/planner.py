"""The search for a cheap plan: greedy orders to start from, annealing, and conditioning to fit the memory."""

import math
from itertools import count
from random import Random

import numpy as np

from aosolve.arrays import I32, lengths
from aosolve.engine import Progress, Query, Settings, Steps, finish
from aosolve.model.problem import Scopes
from aosolve.plan.conditioning import MOST_BITS, bytes_of, condition, plan_of, seconds_of
from aosolve.plan.contraction import Plan
from aosolve.plan.ordering import POSTPONED, greedy_order, postpone
from aosolve.plan.pseudo_tree import PseudoTree, tree_of
from aosolve.plan.rule import Rule, uniform
from aosolve.plan.tree import LATE, Network, Tree, bucket_children, hosts, survey

_EFFORT = 0.4  # planning goes on until it has taken this share of the predicted run
_NEGLIGIBLE_SECONDS = 0.005  # a run this short does not repay loading the annealer
_MOST_SCOPE_ENTRIES = 20_000_000

# The rounds take these in turn: whether to start from a new order rather than the best tree, and the temperatures.
# Sparse networks improve most when hot, and dense ones when cool.
_ROUNDS = ((False, 0.5, 0.17), (False, 1.0, 0.22), (True, 0.6, 0.2), (False, 0.3, 0.13), (False, 0.5, 0.22))


def find_plan(sizes: I32, scopes: Scopes, query: Query, settings: Settings, work_seconds: float = 10) -> Steps[Plan]:
    """Plan for as long as the predicted run justifies, up to `work_seconds`."""
    planner = Planner(sizes, scopes, query, settings)
    yield from planner.improve(work_seconds)
    return planner.best


def bucket_plan(sizes: I32, scopes: Scopes, query: Query, buckets: PseudoTree) -> Plan:
    """Plain bucket elimination along a bucket tree, whatever memory that takes."""
    network, m = Network.of(sizes, scopes, query), len(scopes.start) - 1
    if not m:
        return _enumeration(network)
    child = bucket_children(network.graph, np.full(m, -1, np.int32), buckets)
    return plan_of(network, survey(network, child, _scope_entries(network, buckets)), network.role == LATE)


class Planner:
    """Plans the contraction of tables with these scopes, in turns of any length."""

    def __init__(self, sizes: I32, scopes: Scopes, query: Query, settings: Settings) -> None:
        self.spent = 0.0  # nominal seconds
        self._memory_bytes, self._random = max(settings.memory_bytes, 1), Random(settings.seed)
        self._network = Network.of(sizes, scopes, query)
        self._late, self._host = self._network.role == LATE, hosts(self._network.graph)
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
        best = (yield from self._start(0.0)) if len(self._host) else None
        if best is None:
            self._best = _enumeration(self._network)
            return
        yield from self._offer(best)
        for number in count():
            if len(best.core()) < 2:
                return
            afresh, hot, cold = _ROUNDS[number % len(_ROUNDS)]
            tree = ((yield from self._start(1.0)) if afresh else None) or best
            tree = yield from self._annealed(self._network, tree, hot, cold)
            best = min(best, tree, key=lambda tree: tree.seconds.sum())
            yield from self._offer(tree)

    def _start(self, noise: float) -> Steps[Tree | None]:
        """The tree of a randomised min-fill order, unless it is too wide to write down."""
        network, n = self._network, len(self._late)
        weight = np.maximum((4 * network.bits + 0.5).astype(np.int32), 1)
        bias = uniform(n, self._random) * (1 + 16 * noise) + POSTPONED * self._late
        order = np.empty(n, np.int32)
        yield from greedy_order(network.graph, Rule(weight, bias, 1.0, 1 + 3 * noise), order)
        buckets = tree_of(network.graph, postpone(order, self._late))
        entries = _scope_entries(network, buckets)
        if buckets.width > MOST_BITS or entries > _MOST_SCOPE_ENTRIES + 32 * len(network.graph.var):
            return None
        tree = survey(network, bucket_children(network.graph, self._host, buckets), entries)
        yield Progress(2 * tree.work())
        return tree

    def _annealed(self, network: Network, tree: Tree, hot: float, cold: float) -> Steps[Tree]:
        """Rounds grow with the time spent, so that a long search cools slowly and a short one still has many."""
        from aosolve.plan.anneal import Schedule, anneal

        child = yield from anneal(network, tree, Schedule(0.001 + self.spent / 10, hot, cold), self._random)
        tree = survey(network, child, 2 * len(tree.var))
        yield Progress(3 * tree.work())
        return tree

    def _offer(self, tree: Tree) -> Steps[None]:
        """Make the tree fit in memory, and keep its plan if that is the quickest."""
        network, to_beat = self._network, self._best.seconds if self._best else math.inf
        if tree.seconds.sum() < to_beat and bytes_of(network, tree) > self._memory_bytes:
            network, tree = yield from condition(network, tree, self._memory_bytes)
            if self._best and seconds_of(network, tree) < min(4 * to_beat, 1e4 * self.spent):
                self._keep(network, tree)
                tree = yield from self._annealed(network, tree, 0.25, 0.12)
                network, tree = yield from condition(network, tree, self._memory_bytes)
        self._keep(network, tree)
        yield Progress(0.0)

    def _keep(self, network: Network, tree: Tree) -> None:
        if self._best is None or seconds_of(network, tree) < self._best.seconds:
            self._best = plan_of(network, tree, self._late)


def _scope_entries(network: Network, buckets: PseudoTree) -> int:
    """A guess at the total length of the scopes in a bucket tree's contraction."""
    return 4 * (int(buckets.context_size.sum()) + len(network.bits) + len(network.graph.var))


def _enumeration(network: Network) -> Plan:
    """Condition on every variable, and multiply the tables in a row."""
    m = len(network.graph.start) - 1
    left, right = np.arange(m - 1, 2 * m - 2, dtype=np.int32), np.arange(1, m, dtype=np.int32)
    left[:1] = 0
    used = postpone(lengths(network.graph.member_start).nonzero()[0].astype(np.int32), network.role != LATE)
    return Plan(left, right, used, math.inf if m else 0.0, network.costs.entry_bytes * m, 0)
