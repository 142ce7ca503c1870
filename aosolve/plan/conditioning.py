"""The plan of a surveyed tree, and the variables to condition on so that it fits in memory, or in the cache."""

import math
from random import Random
from typing import NamedTuple

import numpy as np

from aosolve.arrays import F64, lengths
from aosolve.core import costs
from aosolve.core.steps import Progress, Steps
from aosolve.plan.contraction import Plan
from aosolve.plan.cost import ENTRY_BYTES
from aosolve.plan.tree import CONDITIONED, EARLY, LATE, REPEATED, ContractionTree, TensorNetwork

_MOST_BRANCHES = 2.0**48
_CACHED_BYTES = 4 << 20  # smaller tables are no quicker
_PATIENCE = 1  # variables that may fail to save time before the next one does


class Fitted(NamedTuple):
    network: TensorNetwork  # with its conditioned variables
    tree: ContractionTree
    seconds: float


def plan_of(network: TensorNetwork, tree: ContractionTree, late: np.ndarray) -> Plan:
    """With the steps numbered in their order of execution."""
    m = len(tree.sequence) + 1
    number = np.arange(2 * m - 1, dtype=np.int32)
    number[tree.sequence] = number[m:].copy()
    left, right = (number[tree.child[side::2][tree.sequence - m]] for side in range(2))
    conditioned = (network.role == CONDITIONED).nonzero()[0].astype(np.int32)
    conditioned = conditioned[(~late[conditioned]).argsort(kind="stable")]
    return Plan(left, right, conditioned, seconds_of(network, tree), bytes_of(network, tree), int(tree.arity.max()))


def seconds_of(network: TensorNetwork, tree: ContractionTree) -> float:
    first_touch = costs.Prediction.FRESH_BYTE * bytes_of(network, tree)
    each_branch = costs.Prediction.BRANCH + tree.seconds[tree.flags & REPEATED > 0].sum()
    return float(tree.total_seconds() + (network.branches() - 1) * each_branch + first_touch)


def bytes_of(network: TensorNetwork, tree: ContractionTree) -> float:
    """A backward pass keeps checkpoints, and computes the tables between them again."""
    live = tree.peak[-1]
    if network.costs.keeps_tables:
        entries = _entries(tree)
        live = max(live, min(entries.sum(), 2 * math.sqrt(entries.sum() * entries.max())))
    return float(ENTRY_BYTES * live)


def shared_seconds(tree: ContractionTree) -> float:
    """Of the steps that all the branches share."""
    return float(tree.seconds[tree.flags & REPEATED == 0].sum())


def condition(
    network: TensorNetwork, tree: ContractionTree, memory_bytes: float, branches: int = 1
) -> Steps[Fitted | None]:
    """Condition on more variables until the tree fits and has so many branches, and then while that saves time.

    None if it would take more branches than could ever be run.
    """
    best, misses = None, 0
    while True:
        size, seconds = bytes_of(network, tree), seconds_of(network, tree)
        if network.branches() * max(size / memory_bytes, 1) > _MOST_BRANCHES:
            return best
        if size <= memory_bytes and network.branches() >= branches:
            if best is None or seconds < best.seconds:
                best, misses = Fitted(network, tree, seconds), 0
            else:
                misses += 1
            if misses > _PATIENCE or size < _CACHED_BYTES or seconds > 2 * best.seconds:
                break
        chosen = _choose(network, tree, max(size / memory_bytes, 1))
        if not len(chosen):
            break
        role = network.role.copy()
        role[chosen] = CONDITIONED
        network = network._replace(role=role)
        tree = tree.under(network)
        yield Progress(2 * tree.work())
    return best or Fitted(network, tree, seconds)


def release(network: TensorNetwork, whole: TensorNetwork, random: Random) -> TensorNetwork:
    """With some conditioned variables set free at random, so that annealing may find a tree that needs fewer."""
    conditioned = (network.role == CONDITIONED).nonzero()[0]
    early = conditioned[whole.role[conditioned] == EARLY]
    choice = (early if len(early) else conditioned).tolist()  # the late ones must stay while an early one does
    freed = random.sample(choice, min(1 + int(0.4 * len(choice) * random.random()), len(choice)))
    role = network.role.copy()
    role[freed] = whole.role[freed]
    return network._replace(role=role)


def _choose(network: TensorNetwork, tree: ContractionTree, excess: float) -> np.ndarray:
    """The variables of the largest tables that most of the time is spent on, since those repeat the least work."""
    used = (network.role != CONDITIONED) & (lengths(network.graph.member_start) > 0) & (network.bits > 0)
    nodes, entries = np.arange(len(tree.bits)), _entries(tree)
    variables = tree.variables_of(nodes)

    def share(amounts: F64) -> F64:
        return np.bincount(variables, amounts.repeat(tree.arity), len(used)) / amounts.sum()

    relief = share(entries if network.costs.keeps_tables else (entries / entries.max()) ** 2) * used
    late = used & (network.role == LATE)
    if late.any():  # the branches of an early variable cannot enclose a late one
        relief[network.role == EARLY] = 0
        if not relief.any():
            return late.nonzero()[0]
    repeated_bits = np.log2(1 + (np.exp2(network.bits) - 1) * (1.02 - share(tree.seconds).clip(max=1)))
    saved_bits = -np.log2(1 - relief.clip(max=1) * (1 - np.exp2(-network.bits)))
    merit = saved_bits / (repeated_bits + 1e-9)
    best = (-merit).argsort(kind="stable")[: 1 + int(math.log2(excess) / 8)]
    return best[merit[best] > 0]


def _entries(tree: ContractionTree) -> F64:
    return np.exp2(np.minimum(tree.bits, 500))
