"""The search for a cheap plan: greedy orders to start from, annealing, and conditioning to fit the memory."""

import math
from random import Random

import numpy as np

from aosolve.arrays import I32, lengths
from aosolve.core import budgets
from aosolve.core.problem import Scopes
from aosolve.core.query import Query
from aosolve.core.settings import Settings
from aosolve.core.steps import Progress, Steps, finish
from aosolve.plan.conditioning import Fitted, bytes_of, condition, plan_of, release, shared_seconds
from aosolve.plan.contraction import Plan
from aosolve.plan.cost import ENTRY_BYTES
from aosolve.plan.ordering import POSTPONED, greedy_order, postpone
from aosolve.plan.pseudo_tree import PseudoTree, tree_of
from aosolve.plan.rule import Rule, uniform
from aosolve.plan.stretches import Division, divide, turned
from aosolve.plan.tree import CONDITIONED, EARLY, LATE, ContractionTree, TensorNetwork, bucket_children, hosts, survey

_PATIENCE = 0.08  # planning ends when it has gone on for this share of the predicted run without a clear gain
_CLEAR_GAIN = 0.88  # as a ratio of predicted times
_MOST_WIDTH, _MOST_SCOPE_ENTRIES = 200, 40_000_000  # past these, no tree is written down

# The rounds take these in turn: the tree to anneal, and the temperatures. Sparse networks gain most when hot, dense
# ones when cool.
_NEW, _WHOLE, _CONDITIONED = range(3)
_ROUNDS = (
    (_WHOLE, 0.5, 0.17),
    (_WHOLE, 1.0, 0.22),
    (_NEW, 0.6, 0.2),
    (_WHOLE, 0.3, 0.13),
    (_CONDITIONED, 0.5, 0.2),
    (_WHOLE, 0.6, 0.22),
    (_CONDITIONED, 0.35, 0.15),
)


def find_plan(sizes: I32, scopes: Scopes, query: Query, settings: Settings, work_seconds: float = 10) -> Steps[Plan]:
    """Plan for as long as the predicted run justifies, up to `work_seconds`."""
    planner = Planner(sizes, scopes, query, settings)
    yield from planner.improve(work_seconds)
    return planner.best


def bucket_plan(sizes: I32, scopes: Scopes, query: Query, buckets: PseudoTree) -> Plan:
    """Plain bucket elimination along a bucket tree, whatever memory that takes."""
    network, m = TensorNetwork.of(sizes, scopes, query), len(scopes.start) - 1
    if not m:
        return _enumeration(network)
    child = bucket_children(network.graph, np.full(m, -1, np.int32), buckets)
    return plan_of(network, survey(network, child, _scope_entries(network, buckets)), network.role == LATE)


class Planner:
    """Plans the contraction of tables with these scopes, in turns of any length.

    It keeps the cheapest tree with nothing conditioned, the cheapest that fits in memory, and the cheapest that fits
    once it is cut into stretches. Conditioning the first is put off while it is still improving fast.
    """

    def __init__(self, sizes: I32, scopes: Scopes, query: Query, settings: Settings, repeats: float = 1.0) -> None:
        """`repeats`: the plan will cost so many times its predicted run, and is worth that much more planning."""
        self.spent, self.repeats = 0.0, repeats  # nominal seconds
        self._memory_bytes, self._random = max(settings.memory_bytes, 1), Random(settings.seed)
        self._network = TensorNetwork.of(sizes, scopes, query)
        self._late, self._host = self._network.role == LATE, hosts(self._network.graph)
        self._may_cut = query.outermost is None  # messages have one algebra; two are needed even with nothing late
        self._whole: ContractionTree | None = None
        self._untried: ContractionTree | None = None  # the whole tree, until it has been conditioned
        self._fitted: Fitted | None = None
        self._division: Division | None = None  # only while it beats the fitted tree
        self._plan: Plan | None = None  # of the better of those two, once asked for
        self._rounds, self._spent_at_gain = 0, 0.0

    @property
    def best(self) -> Plan:
        """The quickest plan so far. It fits in memory; if it is far out of reach, its seconds are infinite."""
        finish(self.improve(0))
        finish(self._fit_whole())
        if self._plan is None and self._division:
            self._plan = self._division.plan()
        elif self._plan is None:
            self._plan = plan_of(*self._fitted[:2], self._late) if self._fitted else _enumeration(self._network)
        return self._plan

    @property
    def seconds(self) -> float:
        """About those of `best`, without the work of choosing its conditioned variables."""
        return min(self._fitted_seconds, self._untried.total_seconds() if self._untried else math.inf)

    @property
    def _fitted_seconds(self) -> float:
        fitted = self._division or self._fitted
        return fitted.seconds if fitted else math.inf if len(self._host) else 0.0

    @property
    def settled(self) -> bool:
        """Whether more planning is unlikely to save the time that it takes."""
        return self._untried is None and self._is_stalled()

    def improve(self, work_seconds: float) -> Steps[None]:
        """Plan for about this long, or until settled; in any case until there is a plan."""
        stop = self.spent + work_seconds
        while not self._rounds or (self.spent < stop and not self.settled):
            for progress in self._fit_whole() if self._is_stalled() else self._round():
                self.spent += progress.work
                yield progress

    def in_jobs(self, jobs: int, memory_bytes: int) -> Steps[Plan | None]:
        """With branches enough for so many jobs of that memory. Its seconds are those of all the jobs."""
        if not self._whole:
            return None
        network, tree = self._fitted[:2] if self._fitted else (self._network, self._whole)
        if not (fitted := (yield from condition(network, tree, memory_bytes, jobs))):
            return None
        seconds = fitted.seconds + (jobs - 1) * shared_seconds(fitted.tree)
        return plan_of(*fitted[:2], self._late)._replace(seconds=seconds)

    def _is_stalled(self) -> bool:
        if self._whole is None or len(self._whole.core()) < 2:
            return self._rounds > 0
        if self._rounds > len(_ROUNDS) and self._whole.total_seconds() > budgets.PLAN_HOPELESS:
            return True
        unavoidable = len(self._host) * self._network.costs.step_seconds
        worth = max((self.spent - self._spent_at_gain) / _PATIENCE, budgets.PLAN_NEGLIGIBLE, 20 * self._whole.work())
        return (self.seconds - unavoidable) * self.repeats < worth

    def _round(self) -> Steps[None]:
        source, hot, cold = _ROUNDS[(self._rounds - 1) % len(_ROUNDS)]
        if source == _CONDITIONED:
            yield from self._fit_whole()
        if self._whole is None:
            self._keep_whole((yield from self._start(0.0)) if len(self._host) else None)
        elif source == _CONDITIONED and self._division:
            yield from self._anneal_stretches(self._division, hot, cold)
        elif source == _CONDITIONED and self._fitted:
            network = release(self._fitted.network, self._network, self._random)
            tree = yield from self._annealed(network, self._fitted.tree.under(network), hot, cold)
            yield from self._fit(network, tree)
            self._keep_whole(tree.under(self._network))
        else:
            tree = ((yield from self._start(1.0)) if source == _NEW else None) or self._whole
            self._keep_whole((yield from self._annealed(self._network, tree, hot, cold)))
        self._rounds += 1

    def _keep_whole(self, tree: ContractionTree | None) -> None:
        if tree and (self._whole is None or self._gains(tree.total_seconds(), self._whole.total_seconds())):
            self._whole = self._untried = tree

    def _fit_whole(self) -> Steps[None]:
        if self._untried:
            if self._may_cut and bytes_of(self._network, self._untried) > self._memory_bytes:
                self._keep_division((yield from divide(self._network, self._untried, self._memory_bytes)))
            yield from self._fit(self._network, self._untried)
            self._untried = None

    def _fit(self, network: TensorNetwork, tree: ContractionTree) -> Steps[None]:
        fitted = yield from condition(network, tree, self._memory_bytes)
        if fitted and self._gains(fitted.seconds, self._fitted_seconds):
            self._fitted, self._division, self._plan = fitted, None, None

    def _keep_division(self, division: Division | None) -> None:
        if division and self._gains(division.seconds, self._fitted_seconds):
            self._division, self._plan = division, None

    def _anneal_stretches(self, division: Division, hot: float, cold: float) -> Steps[None]:
        seconds = division.seconds
        for k, (network, tree, before) in enumerate(division.fits):
            if (network.role == CONDITIONED).any():
                network = release(network, network._replace(role=np.full_like(network.role, EARLY)), self._random)
                tree = yield from self._annealed(network, tree.under(network), hot, cold, before / seconds)
                tree = survey(network, turned(tree.child, division.stretches[k].border), 2 * len(tree.var))
                fitted = yield from condition(network, tree, self._memory_bytes - division.reserved_bytes)
                division = division.refitted(k, fitted) if fitted and fitted.seconds < before else division
        self._keep_division(division)

    def _gains(self, seconds: float, before: float) -> bool:
        """Whether it is quicker at all. Only a clear gain renews the patience."""
        if seconds < _CLEAR_GAIN * before:
            self._spent_at_gain = self.spent
        return seconds < before

    def _start(self, noise: float) -> Steps[ContractionTree | None]:
        """The tree of a randomised min-fill order, unless it is too wide to write down."""
        network, n = self._network, len(self._late)
        weight = np.maximum((4 * network.bits + 0.5).astype(np.int32), 1)
        bias = uniform(n, self._random) * (1 + 16 * noise) + POSTPONED * self._late
        order = np.empty(n, np.int32)
        yield from greedy_order(network.graph, Rule(weight, bias, 1.0, 1 + 3 * noise), order)
        buckets = tree_of(network.graph, postpone(order, self._late))
        entries = _scope_entries(network, buckets)
        if buckets.width > _MOST_WIDTH or entries > _MOST_SCOPE_ENTRIES + 32 * len(network.graph.var):
            return None
        tree = survey(network, bucket_children(network.graph, self._host, buckets), entries)
        yield Progress(2 * tree.work())
        return tree

    def _annealed(
        self, network: TensorNetwork, tree: ContractionTree, hot: float, cold: float, share: float = 1.0
    ) -> Steps[ContractionTree]:
        """Rounds grow with the time spent, so that a long search cools slowly and a short one still has many."""
        from aosolve.plan.anneal import Schedule, anneal

        schedule = Schedule(budgets.FIRST_ANNEALING + share * self.spent / 10, hot, cold)
        child = yield from anneal(network, tree, schedule, self._random)
        tree = survey(network, child, 2 * len(tree.var))
        yield Progress(3 * tree.work())
        return tree


def _scope_entries(network: TensorNetwork, buckets: PseudoTree) -> int:
    """A guess at the total length of the scopes in a bucket tree's contraction."""
    return 4 * (int(buckets.context_size.sum()) + len(network.bits) + len(network.graph.var))


def _enumeration(network: TensorNetwork) -> Plan:
    """Condition on every variable, and multiply the tables in a row."""
    m = len(network.graph.start) - 1
    left, right = np.arange(m - 1, 2 * m - 2, dtype=np.int32), np.arange(1, m, dtype=np.int32)
    left[:1] = 0
    used = postpone(lengths(network.graph.member_start).nonzero()[0].astype(np.int32), network.role != LATE)
    return Plan(left, right, used, math.inf if m else 0.0, ENTRY_BYTES * m, 0)
