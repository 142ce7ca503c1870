"""Rudell's sifting: a variable is moved through the order by swaps, and left where the nodes are fewest.

Every edge keeps its meaning.
"""

from typing import NamedTuple

import numpy as np

from aosolve.arrays import I32
from aosolve.bdd.nodes import Edge, Nodes, cofactor, edge_to, link, node_at, release, unlink
from aosolve.core import costs
from aosolve.core.steps import Progress, Steps
from aosolve.jit import inline, kernel, routine

MOST_GROWTH = 1.1  # over the fewest nodes so far, at which a variable turns back
REWRITE_VISITS, SLICE_VISITS = 8, 400_000


class Layers(NamedTuple):
    first: I32  # by variable: one of its nodes, or 0
    sibling: I32  # by node: the next of the same variable
    size: I32  # by variable


def sift(nodes: Nodes) -> Steps[None]:
    """Each variable in turn, those with most nodes first. The nodes have just been collected."""
    first, size = np.zeros((2, len(nodes.level)), np.int32)
    layers = Layers(first, np.empty(len(nodes.bucket), np.int32), size)
    _gather(nodes, layers)
    sift_one, visits = _sift.begin(nodes, layers), 0
    for variable in np.argsort(-size, kind="stable")[: np.count_nonzero(size)].tolist():
        visits += sift_one(variable)
        if visits > SLICE_VISITS:
            yield Progress(visits * costs.Diagrams.VISIT)
            visits = 0
    yield Progress(visits * costs.Diagrams.VISIT)


@kernel
def _gather(nodes: Nodes, layers: Layers) -> None:
    for number in range(nodes.census.top - 1, 0, -1):
        if nodes.references[number]:
            _enlist(layers, node_at(nodes, number).variable, number)
    for number in range(nodes.census.top, len(nodes.references)):
        nodes.references[number] = 0


@inline
def _enlist(layers: Layers, variable: int, number: int) -> None:
    layers.sibling[number], layers.first[variable] = layers.first[variable], number
    layers.size[variable] += 1


@inline
def _disband(layers: Layers, variable: int) -> int:
    number, layers.first[variable], layers.size[variable] = layers.first[variable], 0, 0
    return number


@kernel
def _sift(nodes: Nodes, layers: Layers, variable: int) -> int:
    """Towards the nearer end, then the other, and back to the best level. Returns the visits to nodes."""
    best, fewest, last, visits = nodes.level[variable], nodes.census.used, len(nodes.order) - 1, 0
    start, nearer = best, last if 2 * best > last else 0
    for leg in range(3):
        goal = nearer if leg == 0 else last - nearer if leg == 1 else best
        while nodes.level[variable] != goal:
            level = nodes.level[variable]
            upper = level if goal > level else level - 1
            is_new = leg == 0 or (leg == 1 and (level - start) * (goal - start) > 0)
            if is_new and nodes.census.used > MOST_GROWTH * fewest:
                break
            if nodes.census.used + 2 * layers.size[nodes.order[upper]] > len(nodes.bucket):
                break
            visits += _swap(nodes, layers, upper)
            if nodes.census.used < fewest:
                best, fewest = nodes.level[variable], nodes.census.used
    return visits


@routine
def _swap(nodes: Nodes, layers: Layers, level: int) -> int:
    """Exchange the variable of a level with the one below. Returns the visits to nodes."""
    upper, lower, references = nodes.order[level], nodes.order[level + 1], nodes.references
    nodes.order[level], nodes.order[level + 1] = lower, upper
    nodes.level[lower], nodes.level[upper] = level, level + 1
    if not layers.size[lower]:
        return 1
    visits, rewritten, number = 1 + layers.size[upper], 0, _disband(layers, upper)
    while number:
        node, following = node_at(nodes, number), layers.sibling[number]
        low, high = node.low, node.high
        if node_at(nodes, low >> 1).variable == lower or node_at(nodes, high >> 1).variable == lower:
            unlink(nodes, number)
            node.low = _held(nodes, layers, upper, cofactor(nodes, low, lower, 0), cofactor(nodes, high, lower, 0))
            node.high = _held(nodes, layers, upper, cofactor(nodes, low, lower, 1), cofactor(nodes, high, lower, 1))
            node.variable, rewritten = lower, rewritten + 1
            references[low >> 1] -= 1
            references[high >> 1] -= 1
            link(nodes, number)
        _enlist(layers, node.variable, number)
        number = following
    if rewritten:
        visits += layers.size[lower] + REWRITE_VISITS * rewritten
        _release_unheld(nodes, layers, lower)
    return visits


@inline
def _held(nodes: Nodes, layers: Layers, variable: int, low: Edge, high: Edge) -> Edge:
    """The edge to such a node, with one more reference."""
    edge = edge_to(nodes, variable, low, high)
    if not nodes.references[edge >> 1]:
        nodes.references[low >> 1] += 1
        nodes.references[high >> 1] += 1
        _enlist(layers, variable, edge >> 1)
    nodes.references[edge >> 1] += 1
    return edge


@inline
def _release_unheld(nodes: Nodes, layers: Layers, variable: int) -> None:
    """After a swap their children are still held, by the nodes that it made."""
    number = _disband(layers, variable)
    while number:
        node, following = node_at(nodes, number), layers.sibling[number]
        if nodes.references[number]:
            _enlist(layers, variable, number)
        else:
            nodes.references[node.low >> 1] -= 1
            nodes.references[node.high >> 1] -= 1
            unlink(nodes, number)
            release(nodes, number)
        number = following
