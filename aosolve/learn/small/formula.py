"""A component's clauses as pairs of words, and the hidden variables that resolution can remove from them."""

from typing import NamedTuple

import numpy as np

from aosolve.arrays import I32, I64, U8
from aosolve.cnf.propagation import Implications
from aosolve.cnf.store import ClauseStore, literals
from aosolve.jit import inline, routine
from aosolve.jit.bits import trailing_zeros
from aosolve.jit.records import Record
from aosolve.learn.components import Graph, list_nodes, shape

MOST_VARIABLES, MOST_CLAUSES = 62, 768
MOST_OCCURRENCES = 32  # of a literal that is resolved


class Extent(Record):
    columns: int
    clauses: int
    present: int  # the columns that are still to be eliminated
    hidden: int  # those of them that are projected away
    steps: int  # the work since it was last read


class SmallFormula(NamedTuple):
    """Each variable has a column, which is a bit of every word."""

    scope: I64  # by clause
    ones: I64  # by clause: the columns that have state 1 where it is false
    variable: I32  # by column
    bit: I64  # by variable of the whole formula; all zero between uses
    parents: I64  # the scopes and the ones of the clauses that are being resolved, for each state
    extent: Extent

    @staticmethod
    def empty(n: int) -> "SmallFormula":
        scope, ones = np.zeros((2, MOST_CLAUSES + 2 * MOST_VARIABLES), np.int64)
        variable, parents = np.zeros(MOST_VARIABLES, np.int32), np.zeros(4 * MOST_OCCURRENCES, np.int64)
        return SmallFormula(scope, ones, variable, np.zeros(n, np.int64), parents, Extent())


@inline
def load(
    small: SmallFormula, component: I64, graph: Graph, binary: Implications, store: ClauseStore, shown: U8
) -> bool:
    """False if it has too many clauses."""
    nodes, columns = list_nodes(graph.listed, component, MOST_CLAUSES), shape(component).variables
    scope, ones, bit, used, hidden, steps = small.scope, small.ones, small.bit, 0, 0, 2 * len(nodes)
    for column in range(columns):
        small.variable[column], bit[nodes[column]] = nodes[column], 1 << column
        hidden |= (1 - shown[nodes[column]]) << column
    fits = len(nodes) < MOST_CLAUSES
    for node in nodes[columns : len(nodes) if fits else columns]:
        both = false_at_one = 0
        for literal in literals(store.arena, store.start[node - 64 * graph.variable_words + 1]):
            both |= bit[literal >> 1]
            false_at_one |= bit[literal >> 1] & (literal & 1) - 1
        scope[used], ones[used] = both, false_at_one
        used += 1
    for column in range(columns):  # a binary clause is met at its first variable
        v, own = nodes[column], 1 << column
        bit[v] = 0
        for state in range(2):
            implied = binary.literals[binary.start[2 * v + state] : binary.start[2 * v + state + 1]]
            steps += len(implied) >> 1
            for other in implied:
                partner = bit[other >> 1]
                scope[used], ones[used] = own | partner, own * state | partner & (other & 1) - 1
                used += (partner != 0) & (used < MOST_CLAUSES)
    extent = small.extent
    extent.columns, extent.clauses, extent.present, extent.hidden = columns, used, (1 << columns) - 1, hidden
    extent.steps += steps >> 1
    return fits and used < MOST_CLAUSES


@routine
def resolve_hidden(small: SmallFormula, growth: int) -> None:
    """Those go first whose resolvents are the fewest, and none whose resolvents outnumber its clauses by more."""
    extent, allowed = small.extent, -1
    while extent.hidden and allowed <= growth:
        before = rest = extent.hidden
        while rest:
            column, rest = trailing_zeros(rest), rest & (rest - 1)
            total = at_one = 0
            for c in range(extent.clauses):
                total += small.scope[c] >> column & 1
                at_one += small.ones[c] >> column & 1
            more = at_one * (total - at_one) - total
            extent.steps += 2 + (extent.clauses >> 5)
            if (
                more <= allowed
                and extent.clauses + more < MOST_CLAUSES
                and max(at_one, total - at_one) <= MOST_OCCURRENCES
            ):
                _resolve(small, column)
        if extent.hidden == before:
            allowed = 2 * allowed + 3


@inline
def _resolve(small: SmallFormula, column: int) -> None:
    scope, ones, parents, extent = small.scope, small.ones, small.parents, small.extent
    own, used, off, on = 1 << column, 0, 0, 2 * MOST_OCCURRENCES
    for c in range(extent.clauses):
        if scope[c] & own:
            place = on if ones[c] & own else off
            parents[place], parents[place + 1] = scope[c] ^ own, ones[c] & ~own
            on, off = (on + 2, off) if ones[c] & own else (on, off + 2)
        else:
            scope[used], ones[used] = scope[c], ones[c]
            used += 1
    for i in range(0, off, 2):
        for j in range(2 * MOST_OCCURRENCES, on, 2):
            scope[used], ones[used] = parents[i] | parents[j], parents[i + 1] | parents[j + 1]
            used += parents[i] & parents[j] & (parents[i + 1] ^ parents[j + 1]) == 0
    extent.steps += 8 + (extent.clauses >> 2)
    extent.clauses, extent.present, extent.hidden = used, extent.present ^ own, extent.hidden ^ own
