"""Steps done one term at a time: those too small to repay vectors, and those whose range is too wide for floats."""

import sys

from aosolve.arrays import F64
from aosolve.eliminate.axes import Axes, Operation, Share, Table, eliminated_first, seek, share_of, turn
from aosolve.jit import inline, routine
from aosolve.jit.simd import LANES
from aosolve.numbers import wide

UNSEEN = sys.float_info.max  # the least positive entry before there is one


@inline
def note_extremes(extremes: F64, entry: float) -> None:
    """`extremes` is a vector of the least positive entries that have been written, then one of the largest."""
    extremes[0] = min(extremes[0], entry) if entry else extremes[0]
    extremes[LANES] = max(extremes[LANES], entry)


def clear_extremes(extremes: F64) -> F64:
    extremes[:LANES], extremes[LANES:] = UNSEEN, 0
    return extremes


def merge_extremes(extremes: F64, other: F64) -> None:
    extremes[0], extremes[LANES] = min(extremes[0], other[:LANES].min()), max(extremes[LANES], other[LANES:].max())
    clear_extremes(other)


@routine
def contract_small(operation: Operation, axes: Axes, number: int, loops: Axes, extremes: F64) -> None:
    out, left, right, scale, maximise, moduli = operation
    number, terms, entries = eliminated_first(axes, number, loops)
    _, i, j = seek(loops, number, 0)
    for entry in range(entries):
        total = 0.0
        for _ in range(terms):
            term = left.entries[i] * (right.entries[j] * scale)
            total = max(total, term) if maximise else total + term
            _, i, j = turn(loops, number, 0, i, j)
        if len(moduli):
            total = float(int(total) % int(moduli[entry % len(moduli)]))
        out.entries[entry] = total
        note_extremes(extremes, total)


@inline
def wide_entry(table: Table, index: int) -> tuple[float, int]:
    if len(table.exponents):
        return table.entries[index], table.exponents[index]
    return wide.widen(table.entries[index], 0)


@inline
def wide_term(left: Table, i: int, right: Table, j: int) -> tuple[float, int]:
    a, a_exponent = wide_entry(left, i)
    b, b_exponent = wide_entry(right, j)
    return wide.multiply(a, a_exponent, b, b_exponent)


@routine
def contract_wide(operation: Operation, axes: Axes, number: int, loops: Axes, share: Share) -> None:
    """Every entry of the result has its own exponent, and a mantissa in [1, 2) or of zero."""
    out, left, right, _, maximise, _ = operation
    number, terms, entries = eliminated_first(axes, number, loops)
    begin, end = share_of(share, entries, 1)
    _, i, j = seek(loops, number, begin * terms)
    for entry in range(begin, end):
        total, exponent = 0.0, 0
        for _ in range(terms):
            term, term_exponent = wide_term(left, i, right, j)
            if not maximise:
                total, exponent = wide.add(total, exponent, term, term_exponent)
            elif wide.less(total, exponent, term, term_exponent):
                total, exponent = term, term_exponent
            _, i, j = turn(loops, number, 0, i, j)
        out.entries[entry], out.exponents[entry] = wide.normalise(total, exponent)
