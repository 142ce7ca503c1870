"""How a large step is cut into blocks that fit the cache.

The loops outside the lanes fall into four groups, as in a batch of matrix products: the batch, which both operands
and the result have; the rows, which the right operand lacks; the columns, which the left one lacks; and the depth,
which is eliminated. A block takes the innermost turns of each group.
"""

from typing import NamedTuple

import numpy as np

from aosolve.arrays import I64
from aosolve.eliminate.axes import Axes
from aosolve.eliminate.lanes import MOST_TURNS, Offsets, take_turns
from aosolve.jit import inline, routine
from aosolve.jit.simd import LANES

BATCH, ROW, COLUMN, DEPTH = range(4)
MOST_ROWS, MOST_COLUMNS, MOST_DEPTH = 128, 64, 64
BLOCK_VECTORS = MOST_COLUMNS * MOST_DEPTH  # a quarter of a second-level cache


class Groups(NamedTuple):
    """By group. The axis that a block takes only part of may leave the last block short."""

    turns: I64  # in the current block
    full: I64  # in a full block
    whole: I64  # over all the blocks along that axis
    axis: I64  # its place among the loops over blocks, or -1
    offsets: Offsets  # MOST_TURNS for each group

    @staticmethod
    def room() -> "Groups":
        turns, full, whole, axis = np.zeros((4, 4), np.int64)
        return Groups(turns, full, whole, axis, Offsets.room(4 * MOST_TURNS))


@inline
def listed(groups: Groups, offsets: I64, group: int) -> I64:
    """The group's offsets in the current block, from one of the lists in `groups.offsets`."""
    return offsets[group * MOST_TURNS : group * MOST_TURNS + groups.turns[group]]


@routine
def _group(axes: Axes, axis: int, tiled: bool) -> int:
    if not axes.out[axis]:
        return DEPTH
    if not tiled or (axes.left[axis] == 0) == (axes.right[axis] == 0):
        return BATCH
    return ROW if axes.left[axis] else COLUMN


@routine
def _count_turns(axes: Axes, number: int, turns: I64) -> None:
    for group in range(4):
        turns[group] = 1
    for axis in range(number):
        turns[_group(axes, axis, True)] *= axes.size[axis]


@routine
def should_spread(axes: Axes, number: int, groups: Groups) -> bool:
    """Whether gathering each vector of the operands takes fewer cycles than folding each of the result."""
    turns, lanes, folds = groups.full, 1, 1
    _count_turns(axes, number, turns)
    for axis in range(number):
        taken = min(axes.size[axis], (LANES + lanes - 1) // lanes)
        lanes, folds = lanes * taken, folds * (1 if axes.out[axis] else taken)
    return folds > 1 and (3 * folds + 6) * folds * min(turns[ROW], turns[COLUMN]) > 24 * turns[DEPTH]


@routine
def shape_blocks(axes: Axes, number: int, groups: Groups, chunks: int, most_depth: int) -> bool:
    """Move each group's innermost turns out of the axes, which are left as the loops over blocks.

    Returns whether entries are used often enough to repay tiles. If not, the rows and columns join the batch.
    """
    full = groups.full
    _count_turns(axes, number, full)
    tiled = full[ROW] > 2 and full[COLUMN] * full[DEPTH] > 2
    for group in range(DEPTH, BATCH - 1, -1):
        most = most_depth if group == DEPTH else MOST_COLUMNS if group == COLUMN else MOST_ROWS
        if group == BATCH:
            streamed = chunks * full[ROW] * (full[DEPTH] + full[COLUMN])
            most = min(MOST_TURNS, BLOCK_VECTORS // max(full[COLUMN] * full[DEPTH], streamed))
        full[group], groups.axis[group] = 1, -1
        for axis in range(number):
            size, room = axes.size[axis], most // full[group]
            if size > 1 and room > 1 and _group(axes, axis, tiled) == group:
                groups.whole[group] = full[group] * size
                full[group] = take_turns(axes, axis, min(size, room), groups.offsets, group * MOST_TURNS, full[group])
                if size > room:
                    groups.axis[group] = axis
                    break
    for group in range(4):  # renumber as `eliminated_first` will
        split, place = groups.axis[group], 0
        for axis in range(number if split >= 0 else 0):
            eliminated = axes.out[axis] == 0
            place += axes.size[axis] > 1 and (axis < split if eliminated == (group == DEPTH) else eliminated)
        groups.axis[group] = place if split >= 0 else -1
    return tiled


@inline
def enter_block(groups: Groups, loops: Axes) -> None:
    for group in range(4):
        full, axis = groups.full[group], groups.axis[group]
        groups.turns[group] = full if axis < 0 else min(full, groups.whole[group] - full * loops.digit[axis])
