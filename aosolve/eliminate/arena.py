"""Where in one array each table lies, so that tables that are never alive together share their memory.

Fresh memory costs more than most steps do, so the large tables are packed closely: largest first, each at the lowest
place that is free all its life. That takes quadratic time, so the others reuse blocks whose sizes are powers of two.
"""

from typing import NamedTuple

import numpy as np

from aosolve.arrays import I32, I64
from aosolve.jit import routine
from aosolve.jit.bits import leading_zeros

LINE = 8  # entries in a cache line; every table starts on one
LARGE_ENTRIES = 1024
MOST_LARGE = 2000


class Placing(NamedTuple):
    """By step."""

    entries: I64
    last_use: I32
    offset: I64
    large: I64  # steps, largest table first
    dying: I32  # the first of the small tables whose last use is this step, or -1
    link: I32  # the next in that list, and later in the list of free blocks
    free: I32  # by size class: the first table whose block is free, or -1

    @staticmethod
    def room(entries: I64) -> "Placing":
        number, large = len(entries), np.flatnonzero(entries >= LARGE_ENTRIES)
        large = large[np.argsort(-entries[large], kind="stable")[:MOST_LARGE]]
        last_use, dying, link, free = (np.full(size, -1, np.int32) for size in (number, number + 1, number, 64))
        return Placing(entries, last_use, np.full(number, -1), large, dying, link, free)


@routine
def place_tables(placing: Placing) -> int:
    """Fill in the offsets, and return the size of the arena."""
    top, link = _place_large(placing), placing.link
    for step in range(len(placing.entries)):
        if placing.offset[step] < 0:
            size_class = _size_class(placing.entries[step])
            block = placing.free[size_class]
            if block < 0:
                placing.offset[step], top = top, top + (1 << size_class)
            else:
                placing.offset[step], placing.free[size_class] = placing.offset[block], link[block]
            link[step], placing.dying[placing.last_use[step]] = placing.dying[placing.last_use[step]], step
        dead = placing.dying[step]
        while dead >= 0:
            size_class, following = _size_class(placing.entries[dead]), link[dead]
            link[dead], placing.free[size_class] = placing.free[size_class], dead
            dead = following
    return top


@routine
def _size_class(entries: int) -> int:
    return 64 - leading_zeros(max(entries, LINE) - 1)


@routine
def _place_large(placing: Placing) -> int:
    """The tables that have been placed are kept at the front of `large`, in order of their offsets."""
    large, offset, top = placing.large, placing.offset, 0
    for placed in range(len(large)):
        step, place = large[placed], 0
        for other in large[:placed]:
            if other <= placing.last_use[step] and step <= placing.last_use[other]:
                if offset[other] >= place + placing.entries[step]:
                    break
                place = max(place, (offset[other] + placing.entries[other] + LINE - 1) & -LINE)
        offset[step], top = place, max(top, (place + placing.entries[step] + LINE - 1) & -LINE)
        k = placed
        while k and offset[large[k - 1]] > place:
            large[k], k = large[k - 1], k - 1
        large[k] = step
    return top
