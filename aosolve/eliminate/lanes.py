"""How a step's innermost loops are laid across the lanes of a vector.

Those loops are cut into chunks of consecutive turns. Within a chunk, the entries of each table lie within one
vector's length. So an operand's lanes are one load and one permutation, whichever of the variables it has, and lanes
that fall on the same entry of the result are folded together by a few more.

A backward pass may eliminate the innermost variables, and then folding can cost more than multiplying. The lanes of
such a step are spread: they run along the result, and the operands are gathered from wherever their entries lie.
"""

from typing import NamedTuple

import numpy as np

from aosolve.arrays import I64
from aosolve.eliminate.axes import Axes, set_axis
from aosolve.jit import routine
from aosolve.jit.simd import LANES

MOST_TURNS = 256  # of the loops that are laid across lanes, and of each group of loops in a block


class Offsets(NamedTuple):
    """Where each turn of some loops falls in each table."""

    out: I64
    left: I64
    right: I64

    @staticmethod
    def room(size: int) -> "Offsets":
        return Offsets(*np.zeros((3, size), np.int64))


class Chunks(NamedTuple):
    turns: Offsets  # of the loops, before they are cut
    base: Offsets  # the first entry that the chunk touches
    left: I64  # LANES a chunk: the entry that each lane reads, counted from the base, or -1
    right: I64
    folds: I64  # the permutations whose sum is the result; 0 if the lanes are the entries as they stand
    sources: I64  # LANES² a chunk: for each fold, the lane that each entry takes, or -1
    written: I64  # a bit for each entry from the base on that the chunk writes
    shared: I64  # the bits of those that an earlier chunk writes too

    @staticmethod
    def room() -> "Chunks":
        left, right, folds, sources, written, shared = (
            np.empty(MOST_TURNS * each, np.int64) for each in (LANES, LANES, 1, LANES * LANES, 1, 1)
        )
        return Chunks(Offsets.room(MOST_TURNS), Offsets.room(MOST_TURNS), left, right, folds, sources, written, shared)


@routine
def take_turns(axes: Axes, axis: int, taken: int, offsets: Offsets, first: int, turns: int) -> int:
    """Move the first turns of an axis into a list of offsets, as its outermost loop. Returns the list's new length."""
    out, left, right = axes.out[axis], axes.left[axis], axes.right[axis]
    for k in range(first, first + turns * (taken - 1)):
        offsets.out[k + turns] = offsets.out[k] + out
        offsets.left[k + turns] = offsets.left[k] + left
        offsets.right[k + turns] = offsets.right[k] + right
    set_axis(axes, axis, (axes.size[axis] + taken - 1) // taken, out * taken, left * taken, right * taken)
    return turns * taken


@routine
def _fills_vectors(turns: int) -> bool:
    return 5 * turns >= 4 * ((turns + LANES - 1) & -LANES)


@routine
def lay_lanes(axes: Axes, number: int, chunks: Chunks, spread: bool) -> int:
    """Take the fewest innermost turns that fill vectors well out of the axes. Returns the number of chunks."""
    offsets, turns = chunks.turns, 1
    for axis in range(number):
        if spread and not axes.out[axis]:
            continue
        size, most = axes.size[axis], MOST_TURNS // turns
        taken = LANES // turns if LANES % turns == 0 and size % (LANES // turns) == 0 else 2
        while taken < min(size, most) and not (_fills_vectors(turns * taken) and size % taken == 0):
            taken += 1
        if taken > most or size % taken:
            break
        turns = take_turns(axes, axis, taken, offsets, 0, turns)
        if _fills_vectors(turns):
            break
    chunk = begin = seen = 0
    while begin < turns:
        end = begin + 1
        while end < min(turns, begin + LANES) and (spread or _within_reach(offsets, begin, end)):
            end += 1
        chunks.base.left[chunk] = _pattern(offsets.left[begin:end], chunks.left[chunk * LANES :])
        chunks.base.right[chunk] = _pattern(offsets.right[begin:end], chunks.right[chunk * LANES :])
        seen = _plan_folds(offsets.out[begin:end], chunks, chunk, seen)
        chunk, begin = chunk + 1, end
    return chunk


@routine
def _within_reach(offsets: Offsets, begin: int, turn: int) -> bool:
    distance = 0
    for k in range(begin, turn):
        distance = max(distance, abs(offsets.out[k] - offsets.out[turn]), abs(offsets.left[k] - offsets.left[turn]))
        distance = max(distance, abs(offsets.right[k] - offsets.right[turn]))
    return distance < LANES


@routine
def _pattern(offsets: I64, pattern: I64) -> int:
    base = offsets[0]
    for offset in offsets:
        base = min(base, offset)
    for lane in range(LANES):
        pattern[lane] = offsets[lane] - base if lane < len(offsets) else -1
    return base


@routine
def _plan_folds(offsets: I64, chunks: Chunks, chunk: int, seen: int) -> int:
    """The loops first reach the result's entries in order, so the first `seen` have been written. Returns the same."""
    sources = chunks.sources[chunk * LANES * LANES :]
    base = chunks.base.out[chunk] = _pattern(offsets, sources)
    for k in range(LANES * LANES):
        sources[k] = -1
    folds = written = shared = 0
    reached, in_place = seen, True
    for lane in range(len(offsets)):
        entry, fold = offsets[lane] - base, 0
        while sources[fold * LANES + entry] >= 0:
            fold += 1
        sources[fold * LANES + entry] = lane
        folds, reached, in_place = max(folds, fold + 1), max(reached, offsets[lane] + 1), in_place and entry == lane
        written |= 1 << entry
        shared |= int(offsets[lane] < seen) << entry
    chunks.folds[chunk], chunks.written[chunk], chunks.shared[chunk] = 0 if in_place else folds, written, shared
    return reached
