"""A min-degree order of a small formula, given up as soon as it shows to be too wide."""

from typing import NamedTuple

import numpy as np

from aosolve.arrays import I64
from aosolve.jit import routine
from aosolve.jit.bits import popcount, trailing_zeros
from aosolve.learn.small.formula import SmallFormula

COLUMNS = 64
SHOWN, GONE = 1 << 13, 1 << 14  # added to a column's key, which is its degree << 6 | the column


class Order(NamedTuple):
    column: I64  # by place
    context: I64  # by place: the later columns that the bucket's message has
    neighbours: I64  # by column, itself among them
    rank: I64  # by column: its key without the degree

    @staticmethod
    def empty() -> "Order":
        return Order(*np.zeros((4, COLUMNS), np.int64))


@routine
def find(order: Order, small: SmallFormula, widest: int, most_entries: int) -> int:
    """The hidden columns go first. Returns the number of places; or -1 if a bucket, or all, would be too large."""
    extent, neighbours, rank = small.extent, order.neighbours, order.rank
    span = (extent.columns + 7) & -8  # whole vectors
    for u in range(span):
        neighbours[u] = 1 << u
        rank[u] = u + SHOWN * (1 - (extent.hidden >> u & 1)) + GONE * (1 - (extent.present >> u & 1))
    for scope in small.scope[: extent.clauses]:
        rest = scope
        while rest:
            neighbours[trailing_zeros(rest)] |= scope
            rest &= rest - 1
    extent.steps += extent.clauses
    places, bucket, own, entries = popcount(extent.present), 0, 0, 0
    for place in range(places):
        best = _join(neighbours, rank, span, bucket, own)
        column = best & 63
        bucket, own = neighbours[column], 1 << column
        entries += 1 << popcount(bucket)
        extent.steps += 4
        if popcount(bucket) > widest or entries > most_entries:
            return -1
        order.column[place], order.context[place], rank[column] = column, bucket ^ own, GONE
    return places


@routine
def _join(neighbours: I64, rank: I64, span: int, bucket: int, eliminated: int) -> int:
    """Make a clique of the bucket, and return the least key. It is written so that it compiles to vectors."""
    best = 2 * GONE
    for u in range(span):
        own = neighbours[u]
        own = (own | bucket) ^ eliminated if own & eliminated else own
        neighbours[u] = own
        best = min(best, (popcount(own) << 6) + rank[u])
    return best
