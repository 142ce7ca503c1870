"""The plan of a surveyed tree, and the variables to condition on where it would not fit in memory."""

import math

import numpy as np

from aosolve.arrays import F64, lengths
from aosolve.engine import Progress, Steps
from aosolve.plan.contraction import Plan
from aosolve.plan.tree import CONDITIONED, EARLY, LATE, REPEATED, Network, Tree, survey

MOST_BITS = 256  # a table or a number of branches beyond 2**256 is not worth estimating


def plan_of(network: Network, tree: Tree, late: np.ndarray) -> Plan:
    """With the steps numbered in their order of execution."""
    m = len(tree.sequence) + 1
    number = np.arange(2 * m - 1, dtype=np.int32)
    number[tree.sequence] = number[m:].copy()
    left, right = (number[tree.child[side::2][tree.sequence - m]] for side in range(2))
    conditioned = (network.role == CONDITIONED).nonzero()[0].astype(np.int32)
    conditioned = conditioned[(~late[conditioned]).argsort(kind="stable")]
    return Plan(left, right, conditioned, seconds_of(network, tree), bytes_of(network, tree), int(tree.arity.max()))


def seconds_of(network: Network, tree: Tree) -> float:
    branch_bits = network.bits[network.role == CONDITIONED].sum()
    if branch_bits > MOST_BITS:
        return math.inf
    return float(tree.seconds.sum() + (2**branch_bits - 1) * tree.seconds[tree.flags & REPEATED > 0].sum())


def bytes_of(network: Network, tree: Tree) -> float:
    kept = _entries(tree)[len(tree.sequence) + 1 :].sum() if network.costs.keeps_tables else 0
    return float(network.costs.entry_bytes * (tree.peak[-1] + kept))


def condition(network: Network, tree: Tree, memory_bytes: float) -> Steps[tuple[Network, Tree]]:
    """Condition on more variables until the tree fits, or none is left."""
    while (excess := bytes_of(network, tree) / memory_bytes) > 1 and len(chosen := _choose(network, tree, excess)):
        role = network.role.copy()
        role[chosen] = CONDITIONED
        network = network._replace(role=role)
        tree = survey(network, tree.child.copy(), len(tree.var))
        yield Progress(2 * tree.work())
    return network, tree


def _choose(network: Network, tree: Tree, excess: float) -> np.ndarray:
    """The variables of the largest tables that most of the time is spent on, since those repeat the least work."""
    used = (network.role != CONDITIONED) & (lengths(network.graph.member_start) > 0) & (network.bits > 0)
    if seconds_of(network, tree) == math.inf:
        return used.nonzero()[0]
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


def _entries(tree: Tree) -> F64:
    return np.exp2(np.minimum(tree.bits, MOST_BITS))
