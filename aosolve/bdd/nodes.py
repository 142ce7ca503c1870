"""The nodes of shared, reduced diagrams. An edge is 2 × node, plus 1 if it negates; a node's low edge never does.

Node 0 is the terminal. Its variable is 0, which lies below every level.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from aosolve.arrays import I32, padded
from aosolve.jit import inline, kernel
from aosolve.jit.bits import multiply_low, shift_right
from aosolve.jit.records import Int32, Record, items, overlay

Edge: TypeAlias = int
FALSE, TRUE = 0, 1


class Node(Record):
    variable: Int32
    low: Int32
    high: Int32
    next: Int32  # in its bucket, or among the free nodes


class Census(Record):
    used: int  # nodes, garbage included
    top: int  # no node from here on has ever been used
    free: int  # the first free node below that, or 0


CELLS = items(Node, np.int32)


class Nodes(NamedTuple):
    cells: I32
    bucket: I32  # the first node of each chain; as many as there is room for nodes, a power of two
    references: I32  # by node, as of the last collection
    level: I32  # by variable
    order: I32  # the variable at each level
    pending: I32  # scratch
    census: Census

    @staticmethod
    def empty(variables: int, order: I32, capacity: int) -> "Nodes":
        level = np.full(variables, len(order), np.int32)
        level[order] = np.arange(len(order))
        cells, bucket, references = (np.zeros(k * capacity, np.int32) for k in (CELLS, 1, 1))
        pending = np.empty(len(order) + 2, np.int32)
        return Nodes(cells, bucket, references, level, order.copy(), pending, Census(used=1, top=1))

    def enlarged(self, capacity: int) -> "Nodes":
        """It must be collected before it is used."""
        bucket, references = np.zeros((2, capacity), np.int32)
        return self._replace(cells=padded(self.cells, CELLS * capacity), bucket=bucket, references=references)


@inline
def node_at(nodes: Nodes, number: int) -> Node:
    return overlay(Node, nodes.cells, CELLS * number)


@inline
def cofactor(nodes: Nodes, edge: Edge, variable: int, state: int) -> Edge:
    """For a variable that is not below the edge's own."""
    node = node_at(nodes, edge >> 1)
    return (node.high if state else node.low) ^ (edge & 1) if node.variable == variable else edge


@inline
def hashed(x: int, y: int, z: int) -> int:
    word = multiply_low(x, 0x2545F4914F6CDD1D) ^ (int(y) << 31) ^ int(z)
    return shift_right(multiply_low(word ^ shift_right(word, 29), -0x61C8864680B583EB), 33)


@inline
def _chain(nodes: Nodes, variable: int, low: Edge, high: Edge) -> int:
    return hashed(variable, low, high) & (len(nodes.bucket) - 1)


@inline
def edge_to(nodes: Nodes, variable: int, low: Edge, high: Edge) -> Edge:
    """There must be room for one more node."""
    if low == high:
        return low
    negated, census = low & 1, nodes.census
    low, high = low ^ negated, high ^ negated
    chain = _chain(nodes, variable, low, high)
    number = nodes.bucket[chain]
    while number:
        node = node_at(nodes, number)
        if node.low == low and node.high == high and node.variable == variable:
            return 2 * number + negated
        number = node.next
    number = census.free if census.free else census.top
    node = node_at(nodes, number)
    if census.free:
        census.free = node.next
    else:
        census.top += 1
    node.variable, node.low, node.high, node.next = variable, low, high, nodes.bucket[chain]
    nodes.bucket[chain] = number
    census.used += 1
    return 2 * number + negated


@inline
def link(nodes: Nodes, number: int) -> None:
    node = node_at(nodes, number)
    chain = _chain(nodes, node.variable, node.low, node.high)
    node.next, nodes.bucket[chain] = nodes.bucket[chain], number


@inline
def unlink(nodes: Nodes, number: int) -> None:
    node = node_at(nodes, number)
    chain = _chain(nodes, node.variable, node.low, node.high)
    if nodes.bucket[chain] == number:
        nodes.bucket[chain] = node.next
        return
    before = node_at(nodes, nodes.bucket[chain])
    while before.next != number:
        before = node_at(nodes, before.next)
    before.next = node.next


@inline
def release(nodes: Nodes, number: int) -> None:
    """Of a node that is in no chain."""
    node_at(nodes, number).next, nodes.census.free = nodes.census.free, number
    nodes.census.used -= 1


@kernel
def collect(nodes: Nodes, roots: I32) -> None:
    """Free the nodes that no root leads to, and count the references to the others."""
    census, references = nodes.census, nodes.references
    for number in range(census.top):
        references[number] = number == 0
    for root in roots:
        nodes.pending[0], waiting = root >> 1, 1
        while waiting:
            waiting -= 1
            number = nodes.pending[waiting]
            references[number] += 1
            if references[number] == 1:
                node = node_at(nodes, number)
                nodes.pending[waiting], nodes.pending[waiting + 1] = node.low >> 1, node.high >> 1
                waiting += 2
    for chain in range(len(nodes.bucket)):
        nodes.bucket[chain] = 0
    census.used, census.free = census.top, 0
    for number in range(census.top - 1, 0, -1):
        if references[number]:
            link(nodes, number)
        else:
            release(nodes, number)


class Diagram(NamedTuple):
    """One function by itself. Each node comes after its children, and those of a variable lie together."""

    variable: I32
    low: I32
    high: I32
    root: Edge

    @staticmethod
    def of(nodes: Nodes, root: Edge) -> "Diagram":
        collect(nodes, np.array([root], np.int32))
        live = np.flatnonzero(nodes.references[: nodes.census.top])
        live = live[np.argsort(-nodes.level[nodes.cells[CELLS * live]], kind="stable")]
        variable, low, high, _ = nodes.cells.reshape(-1, CELLS)[live].T
        renamed = np.empty(nodes.census.top, np.int32)
        renamed[live] = 2 * np.arange(len(live))
        low, high = (renamed[edges >> 1] | edges & 1 for edges in (low, high))
        return Diagram(variable.copy(), low, high, int(renamed[root >> 1]) | root & 1)
