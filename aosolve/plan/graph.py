"""A hypergraph that can be walked in both directions, and the union-find that its algorithms share."""

from typing import NamedTuple

import numpy as np

from aosolve.arrays import I32, I64
from aosolve.jit import inline, kernel
from aosolve.model.problem import Scopes

SECONDS_PER_VISIT = 1.5e-9  # the unit of work in this package: one entry of a list visited
SLICE_VISITS = 4_000_000


class Hypergraph(NamedTuple):
    start: I64  # scope s is var[start[s]:start[s + 1]], and holds no variable twice
    var: I32
    member_start: I64  # variable v is in the scopes member[member_start[v]:member_start[v + 1]], ascending
    member: I32

    @staticmethod
    def of(variables: int, scopes: Scopes) -> "Hypergraph":
        graph = Hypergraph(scopes.start, scopes.var, np.zeros(variables + 1, np.int64), np.empty_like(scopes.var))
        _transpose(graph)
        return graph


@kernel
def _transpose(graph: Hypergraph) -> None:
    for k in range(len(graph.var)):
        graph.member_start[graph.var[k]] += 1
    for v in range(1, len(graph.member_start)):
        graph.member_start[v] += graph.member_start[v - 1]
    for s in range(len(graph.start) - 2, -1, -1):
        for k in range(graph.start[s], graph.start[s + 1]):
            v = graph.var[k]
            graph.member_start[v] -= 1
            graph.member[graph.member_start[v]] = s


@inline
def find(link: I32, item: int) -> int:
    """The item's representative, which links to itself. Halves the path on the way."""
    while link[item] != item:
        link[item] = link[link[item]]
        item = link[item]
    return item
