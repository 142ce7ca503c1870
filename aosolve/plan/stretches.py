"""Local conditioning: a tree that does not fit in memory is cut at its necks, and each stretch is fitted by itself."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from aosolve.arrays import F64, I32, U8, group, select, starts, unique
from aosolve.core import costs
from aosolve.core.problem import Scopes
from aosolve.core.steps import Progress, Steps
from aosolve.jit import kernel
from aosolve.plan.conditioning import Fitted, bytes_of, condition, plan_of
from aosolve.plan.contraction import Plan, Stretch
from aosolve.plan.cost import ENTRY_BYTES
from aosolve.plan.graph import Hypergraph
from aosolve.plan.tree import LATE, ContractionTree, TensorNetwork, survey

# As shares of the memory: a table that makes a stretch wide, without and with a backward pass; and the largest neck.
_WIDE, _WIDE_IF_KEPT, _NECK = 1 / 8, 1 / 32, 1 / 32
_KEPT_BYTES, _MADE_BYTES = 16, 48  # for each entry of a message; and more while it is being made or read
_NOTHING_WIDE, _NO_NECK = -2, -1


class Division(NamedTuple):
    stretches: tuple[Stretch, ...]
    fits: tuple[Fitted, ...]
    reserved_bytes: float  # for the messages

    @property
    def seconds(self) -> float:
        return sum(map(self.seconds_of, range(len(self.fits))))

    def seconds_of(self, k: int) -> float:
        """A backward pass makes the stretch's message first, and for marginals one to each stretch below it too."""
        fit = self.fits[k]
        prices = fit.network.costs
        passes = 1 + prices.forward_share * (prices.keeps_tables + prices.repeats_all * len(self.stretches[k].below))
        return passes * (fit.seconds + costs.Prediction.STRETCH)

    def refitted(self, k: int, fit: Fitted) -> "Division":
        stretch = self.stretches[k]._replace(network=fit.network, child=fit.tree.child)
        stretches, fits = (
            (*self.stretches[:k], stretch, *self.stretches[k + 1 :]),
            (*self.fits[:k], fit, *self.fits[k + 1 :]),
        )
        return self._replace(stretches=stretches, fits=fits)

    def plan(self) -> Plan:
        nothing = np.empty(0, np.int32)
        peak = self.reserved_bytes + max(bytes_of(fit.network, fit.tree) for fit in self.fits)
        width = max(int(fit.tree.arity.max()) for fit in self.fits)
        stretches = tuple(each._replace(seconds=self.seconds_of(k)) for k, each in enumerate(self.stretches))
        return Plan(nothing, nothing, nothing, self.seconds, peak, width, stretches, self.reserved_bytes)


def divide(network: TensorNetwork, tree: ContractionTree, memory_bytes: float) -> Steps[Division | None]:
    """None if the tree has no neck to cut at."""
    if not len(tree.sequence):
        return None
    entries, room = np.exp2(np.minimum(tree.bits, 500)), memory_bytes / ENTRY_BYTES
    wide, neck = room * (_WIDE_IF_KEPT if network.costs.keeps_tables else _WIDE), room * _NECK
    while True:
        cuts = _cuts(tree, entries, wide, neck)
        yield Progress(tree.work())
        if len(cuts) < 2 or neck < 1:
            return None
        if (reserved := _reserve(network, tree, entries, cuts)) <= memory_bytes / 2:
            break
        neck /= 4
    stretches, fits = [], []
    for stretch in cut_at(network, tree, cuts):
        own = survey(stretch.network, stretch.child, 4 * len(stretch.network.graph.var))
        yield Progress(3 * own.work())
        if not (fit := (yield from condition(stretch.network, own, memory_bytes - reserved))):
            return None
        stretches.append(stretch._replace(network=fit.network, child=fit.tree.child))
        fits.append(fit)
    return Division(tuple(stretches), tuple(fits), reserved)


def plan_towards(stretch: Stretch, leaf: int) -> Plan:
    """The stretch's plan, turned so that its last step multiplies in that leaf."""
    network = stretch.network
    tree = survey(network, turned(stretch.child, leaf), 4 * len(network.graph.var))
    return plan_of(network, tree, network.role == LATE)


def turned(child: I32, leaf: int) -> I32:
    """A tree with the same tables on its edges, whose root has the leaf as an operand."""
    m, child = len(child) // 2 + 1, child.copy()
    slot = np.empty(2 * m - 1, np.int64)
    slot[child] = np.arange(len(child))
    path, siblings, node = [], [], leaf
    while node != 2 * m - 2:
        siblings.append(int(child[slot[node] ^ 1]))
        path.append(node := m + int(slot[node]) // 2)
    steps, product = child.reshape(-1, 2), siblings.pop()
    for step, sibling in zip(path[-2::-1], siblings[::-1]):
        steps[step - m], product = (product, sibling), step
    steps[-1] = product, leaf
    return child


def _cuts(tree: ContractionTree, entries: F64, wide: float, neck: float) -> I32:
    is_cut, best = np.zeros(len(entries), np.uint8), np.full(len(entries), _NOTHING_WIDE, np.int32)
    price = np.where(entries <= neck, entries * costs.Prediction.MESSAGE_ENTRY, np.inf)
    _choose_necks(tree, (entries > wide).view(np.uint8), price, is_cut, best, np.zeros(len(entries)))
    return tree.sequence[is_cut[tree.sequence] == 1]


@kernel
def _choose_necks(tree: ContractionTree, is_wide: U8, price: F64, is_cut: U8, best: I32, since: F64) -> None:
    """Above each wide region, cut where a branch costs least: the message, and the steps on the way to it.

    For each node `best` is that neck so far, of the region below it, and `since` is the time of those steps.
    """
    m = len(tree.sequence) + 1
    for node in tree.sequence:
        a, b = tree.child[2 * (node - m)], tree.child[2 * (node - m) + 1]
        if is_wide[node] or min(best[a], best[b]) > _NOTHING_WIDE:
            for operand in (a, b):
                if best[operand] >= 0:
                    is_cut[best[operand]], best[operand] = 1, _NOTHING_WIDE
        best[node] = _NO_NECK if is_wide[node] else max(best[a], best[b])
        if best[node] > _NOTHING_WIDE and not is_wide[node]:
            since[node] = tree.seconds[node] + (since[a] if best[a] > best[b] else since[b])
            if since[node] + price[node] < (np.inf if best[node] < 0 else since[best[node]] + price[best[node]]):
                best[node] = node
    root = 2 * m - 2
    is_cut[root] = is_cut[best[root] if best[root] >= 0 else root] = 1


def _owners(tree: ContractionTree, cuts: I32) -> I32:
    """For each node, the stretch that has it as an operand. The root has the last."""
    owner, own = np.full((2, len(tree.bits)), -1, np.int32)
    own[cuts], owner[-1] = np.arange(len(cuts)), len(cuts) - 1
    _hand_down(tree, own, owner)
    return owner


@kernel
def _hand_down(tree: ContractionTree, own: I32, owner: I32) -> None:
    m = len(tree.sequence) + 1
    for k in range(m - 2, -1, -1):
        node = tree.sequence[k]
        for side in range(2):
            owner[tree.child[2 * (node - m) + side]] = owner[node] if own[node] < 0 else own[node]


def _reserve(network: TensorNetwork, tree: ContractionTree, entries: F64, cuts: I32) -> float:
    """A backward pass keeps every message. Otherwise each goes once it has been read."""
    made = entries[cuts]
    read = np.bincount(_owners(tree, cuts)[cuts[:-1]], made[:-1], len(cuts))
    kept = 2 * made.sum() if network.costs.keeps_tables else ((made - read).cumsum() + read).max()
    return float(_KEPT_BYTES * kept + _MADE_BYTES * np.maximum(made, read).max())


def cut_at(network: TensorNetwork, tree: ContractionTree, cuts: I32) -> Iterator[Stretch]:
    """`cuts` are the roots of the stretches, in their order of execution."""
    m, owner, graph = len(tree.sequence) + 1, _owners(tree, cuts), network.graph
    maker = owner.copy()
    maker[cuts] = np.arange(len(cuts))
    (table_start, tables), (step_start, steps), (below_start, below) = (
        group(keys, len(cuts)) for keys in (owner[:m], maker[tree.sequence], owner[cuts[:-1]])
    )
    node_number, variable_number = np.empty(len(owner), np.int32), np.empty(len(network.bits), np.int32)
    for k in range(len(cuts)):
        own_tables, own_below = tables[table_start[k] : table_start[k + 1]], below[below_start[k] : below_start[k + 1]]
        own_steps, necks = tree.sequence[steps[step_start[k] : step_start[k + 1]]], cuts[np.append(own_below, k)]
        start, places = select(graph.start, own_tables)
        var = np.append(graph.var[places], tree.variables_of(necks))
        variables, leaves = unique(var), len(own_tables) + len(necks)
        variable_number[variables] = np.arange(len(variables))
        scopes = Scopes(np.append(start, start[-1] + starts(tree.arity[necks])[1:]), variable_number[var])
        node_number[np.append(own_tables, necks[:-1])] = np.arange(leaves - 1)
        node_number[own_steps] = leaves + np.arange(len(own_steps))
        child = node_number[tree.child.reshape(-1, 2)[own_steps - m]]
        child = np.append(child, [node_number[cuts[k]], leaves - 1]).astype(np.int32)
        own = TensorNetwork(
            Hypergraph.of(len(variables), scopes), network.bits[variables], network.role[variables], network.costs
        )
        yield Stretch(own_tables, own_below.tolist(), variables, own, child)
