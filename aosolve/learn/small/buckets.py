"""Bucket elimination of a small formula, within the processor's nearest caches.

The last few columns run across the lanes of a vector. Each other column has a slot, which is one bit of an entry's
address, and columns that never share a bucket may share a slot. So a table lies at the subsets of its slots, and
any table is indexed by masking an address of a larger one.
"""

from typing import NamedTuple

import numpy as np

from aosolve.arrays import F64, I64, aligned
from aosolve.jit import inline, routine
from aosolve.jit.bits import popcount, trailing_zeros
from aosolve.jit.simd import LANES, add, broadcast, larger, load, multiply, store, store_lanes
from aosolve.learn.small.formula import MOST_CLAUSES, SmallFormula
from aosolve.learn.small.ordering import COLUMNS, Order

LANE_COLUMNS, ALL_LANES = LANES.bit_length() - 1, (1 << LANES) - 1
TABLES = 32  # at once
NONE = -1


class Buckets(NamedTuple):
    entries: F64
    stride: int  # between tables. It is no power of two, so that they fall on different lines of the cache
    weights: F64  # two for each column
    place: I64  # by column
    slot: I64  # by column; 0 for one that runs across the lanes
    lanes_at_one: I64  # by column: the lanes that have state 1, if it runs across them
    slots: I64  # by place: of the bucket's message
    table: I64  # by place: where the message lies
    first_message: I64  # by place, the largest first. The place after those that have slots is the final product's
    next_message: I64
    first_clause: I64
    next_clause: I64

    @staticmethod
    def empty(widest: int) -> "Buckets":
        stride = (1 << widest) + 5 * LANES
        links = np.zeros((9, MOST_CLAUSES + LANES), np.int64)
        return Buckets(aligned(TABLES * stride), stride, np.ones(2 * COLUMNS), *links)


@routine
def lay_out(buckets: Buckets, small: SmallFormula, order: Order, places: int) -> int:
    """Give out the slots, the messages and the clauses. Returns the place of the final product, or NONE."""
    last = places - min(LANE_COLUMNS, popcount(small.extent.present ^ small.extent.hidden))
    buckets.first_message[last] = buckets.first_clause[last] = NONE
    for place in range(places - 1, -1, -1):
        column, lanes = order.column[place], 0
        buckets.place[column], buckets.slot[column] = min(place, last), 0
        if place >= last:
            for lane in range(LANES):
                lanes |= (lane >> (place - last) & 1) << lane
        else:
            rest, slots, parent = order.context[place], 0, last
            while rest:
                other, rest = trailing_zeros(rest), rest & (rest - 1)
                slots, parent = slots | buckets.slot[other], min(parent, buckets.place[other])
            buckets.slot[column] = ~(slots | LANES - 1) & ((slots | LANES - 1) + 1)
            if 2 * buckets.slot[column] > buckets.stride:
                return NONE
            buckets.slots[place], buckets.first_message[place], buckets.first_clause[place] = slots, NONE, NONE
            _send(buckets, place, parent)
        buckets.lanes_at_one[column] = lanes
    for c in range(small.extent.clauses):
        rest, place = small.scope[c], last
        while rest:
            place, rest = min(place, buckets.place[trailing_zeros(rest)]), rest & (rest - 1)
        buckets.next_clause[c], buckets.first_clause[place] = buckets.first_clause[place], c
    small.extent.steps += 3 * places + small.extent.clauses
    return last


@inline
def _send(buckets: Buckets, place: int, parent: int) -> None:
    first = buckets.first_message[parent]
    if first == NONE or popcount(buckets.slots[place]) > popcount(buckets.slots[first]):
        buckets.first_message[parent], buckets.next_message[place] = place, first
    else:
        buckets.next_message[first], buckets.next_message[place] = place, buckets.next_message[first]


@routine
def total(buckets: Buckets, small: SmallFormula, order: Order, places: int, last: int) -> float:
    """Under `buckets.weights`. It is also 0 if too many tables would be needed at once."""
    free, table = (1 << TABLES) - 1, buckets.entries
    for place in range(last + 1):
        column = order.column[place]
        own = buckets.slot[column] if place < last else 0
        slots, message = buckets.slots[place] | own if place < last else 0, buckets.first_message[place]
        if message != NONE:
            number, held, message = buckets.table[message], buckets.slots[message], buckets.next_message[message]
        elif free:
            number, held, free = trailing_zeros(free), 0, free & (free - 1)
            store(buckets.entries, number * buckets.stride, broadcast(1.0))
        else:
            return 0.0
        buckets.table[place], table = number, buckets.entries[number * buckets.stride :]
        while message != NONE:  # the product takes the place of the largest message
            other, joint = buckets.table[message], held | buckets.slots[message]
            joint = slots if buckets.next_message[message] == NONE else joint
            _multiply(table, held, buckets.entries[other * buckets.stride :], buckets.slots[message], joint)
            held, free, message = joint, free | 1 << other, buckets.next_message[message]
        if held != slots:
            _spread(table, held, slots)
        c = buckets.first_clause[place]
        while c != NONE:
            _forbid(buckets, table, slots, small.scope[c], small.ones[c])
            c = buckets.next_clause[c]
        if small.extent.hidden >> column & 1 and own:
            _project(table, slots ^ own, own)
        elif own:
            _sum(table, slots ^ own, own, buckets.weights[2 * column], buckets.weights[2 * column + 1])
        small.extent.steps += 10 + (1 << popcount(slots) >> 2)
    for place in range(places - 1, last - 1, -1):
        half, column = 1 << (place - last), order.column[place]
        for lane in range(half):
            table[lane] = (
                table[lane] * buckets.weights[2 * column] + table[half + lane] * buckets.weights[2 * column + 1]
            )
    return table[0]


@inline
def _multiply(table: F64, held: int, other: F64, others: int, slots: int) -> None:
    """From the highest address down, so that an entry is read before it is written."""
    address = slots
    for _ in range(1 << popcount(slots)):
        store(table, address, multiply(load(table, address & held), load(other, address & others)))
        address = (address - 1) & slots


@inline
def _spread(table: F64, held: int, slots: int) -> None:
    address = slots
    for _ in range(1 << popcount(slots)):
        store(table, address, load(table, address & held))
        address = (address - 1) & slots


@inline
def _forbid(buckets: Buckets, table: F64, slots: int, scope: int, ones: int) -> None:
    lanes, fixed = ALL_LANES, 0
    while scope:
        column, scope = trailing_zeros(scope), scope & (scope - 1)
        slot, at_zero = buckets.slot[column], (ones >> column & 1) - 1
        slots, fixed = slots & ~slot, fixed | slot & ~at_zero
        lanes &= ALL_LANES if slot else buckets.lanes_at_one[column] ^ at_zero
    address = slots
    for _ in range(1 << popcount(slots)):
        store_lanes(table, address | fixed, broadcast(0.0), lanes)
        address = (address - 1) & slots


@inline
def _sum(table: F64, slots: int, own: int, off: float, on: float) -> None:
    address = slots
    for _ in range(1 << popcount(slots)):
        terms = multiply(load(table, address), broadcast(off)), multiply(load(table, address | own), broadcast(on))
        store(table, address, add(terms[0], terms[1]))
        address = (address - 1) & slots


@inline
def _project(table: F64, slots: int, own: int) -> None:
    address = slots
    for _ in range(1 << popcount(slots)):
        store(table, address, larger(load(table, address), load(table, address | own)))
        address = (address - 1) & slots
