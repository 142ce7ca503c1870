"""Large steps, as a batch of matrix products whose elements are vectors (see `lanes`).

The loops outside the lanes fall into four groups: the batch, which both operands and the result have; the rows,
which the right operand lacks; the columns, which the left one lacks; and the depth, which is eliminated. A block takes
the innermost turns of each group. Its share of the right operand is packed once. The left one streams past, ROWS rows
at a time, and each tile of the result is summed in registers. Nothing is copied but into the cache.
"""

from typing import NamedTuple

import numpy as np

from aosolve.arrays import F64, I64
from aosolve.eliminate.axes import Axes, Operation, Share, eliminated_first, seek, share_of, turn
from aosolve.eliminate.lanes import MOST_TURNS, Chunks, Offsets, lay_lanes, take_turns
from aosolve.jit import inline, routine, simd
from aosolve.jit.simd import LANES, ROWS, STRIP

BATCH, ROW, COLUMN, DEPTH = range(4)
LANE_LIST, BATCH_LIST, ROW_LIST, COLUMN_LIST, DEPTH_LIST = range(0, 5 * MOST_TURNS, MOST_TURNS)
MOST_ROWS, MOST_COLUMNS, MOST_DEPTH = 128, 64, 64
RESIDUE_DEPTH = 32  # LANES times this many products of residues below 2**22 have an exact sum
PACKED_VECTORS = MOST_COLUMNS * MOST_DEPTH


def aligned(size: int) -> F64:
    """Zeros that start on a cache line."""
    array = np.zeros(size + 8)
    return array[-array.ctypes.data // 8 % 8 :][:size]


class Groups(NamedTuple):
    """By group. The axis that a block takes only part of may leave the last block short."""

    turns: I64  # in this block
    full: I64  # in a full block
    whole: I64  # over all the blocks along that axis
    axis: I64  # its place among the loops over blocks
    offsets: Offsets  # MOST_TURNS for the lanes, then as many for each group


class Buffers(NamedTuple):
    left: F64  # a strip for each depth
    right: F64  # a vector for each chunk, batch, column and depth
    tile: F64  # a strip for each column
    packed: I64  # by place in `right`: the chunk and the part of the right operand that it holds
    extremes: F64  # see scalar.note_extremes


class Scratch(NamedTuple):
    """One thread's working memory."""

    axes: Axes
    loops: Axes
    chunks: Chunks
    groups: Groups
    buffers: Buffers

    @staticmethod
    def room() -> "Scratch":
        turns, full, whole, axis = np.zeros((4, 4), np.int64)
        left, right, tile = aligned(MOST_DEPTH * STRIP), aligned(PACKED_VECTORS * LANES), aligned(MOST_COLUMNS * STRIP)
        buffers = Buffers(left, right, tile, np.zeros(MOST_TURNS, np.int64), aligned(2 * LANES))
        groups = Groups(turns, full, whole, axis, Offsets.room(5 * MOST_TURNS))
        return Scratch(Axes.room(), Axes.room(), Chunks.room(), groups, buffers)


class Corner(NamedTuple):
    """Where a block, or a strip of it, starts in each table."""

    out: int
    left: int
    right: int


@routine
def contract_blocked(operation: Operation, scratch: Scratch, number: int, share: Share) -> None:
    """The left operand should be the larger."""
    axes, loops, chunks, groups, buffers = scratch
    chunk_count = lay_lanes(axes, number, groups.offsets, chunks)
    _shape_block(axes, number, groups, chunk_count, RESIDUE_DEPTH if len(operation.moduli) else MOST_DEPTH)
    number, layers, items = eliminated_first(axes, number, loops)
    # Where they all fit, each chunk keeps its own packed copy of the right operand from block to block.
    packed_size = groups.full[BATCH] * groups.full[COLUMN] * groups.full[DEPTH]
    own_place = int(packed_size * chunk_count <= PACKED_VECTORS)
    for chunk in range(chunk_count):
        buffers.packed[chunk] = -1
    begin, end = share_of(share, items, layers)
    out, left, right = seek(loops, number, begin)
    for block in range(begin, end):
        for group in range(4):
            full, axis = groups.full[group], groups.axis[group]
            groups.turns[group] = full if axis < 0 else min(full, groups.whole[group] - full * loops.digit[axis])
        for chunk in range(chunk_count):
            corner = Corner(
                out + chunks.base.out[chunk], left + chunks.base.left[chunk], right + chunks.base.right[chunk]
            )
            panel = buffers.right[own_place * chunk * packed_size * LANES :]
            contents = (right * MOST_TURNS + chunk) * MOST_TURNS + groups.turns[BATCH] - 1
            if buffers.packed[own_place * chunk] != contents:
                buffers.packed[own_place * chunk] = contents
                _pack_right(operation, groups, chunks.right[chunk * LANES :], corner.right, panel)
            _run_block(operation, scratch, chunk, corner, panel, block % layers > 0)
        out, left, right = turn(loops, number, out, left, right)


@routine
def _group(axes: Axes, axis: int) -> int:
    if not axes.out[axis]:
        return DEPTH
    if (axes.left[axis] == 0) == (axes.right[axis] == 0):
        return BATCH
    return ROW if axes.left[axis] else COLUMN


@routine
def _shape_block(axes: Axes, number: int, groups: Groups, chunk_count: int, most_depth: int) -> None:
    """Move each group's innermost turns out of the axes, which are left as the loops over blocks."""
    full = groups.full
    for group in range(DEPTH, BATCH - 1, -1):
        most = most_depth if group == DEPTH else MOST_COLUMNS if group == COLUMN else MOST_ROWS
        if group == BATCH:
            streamed = chunk_count * full[ROW] * (full[DEPTH] + full[COLUMN])
            most = min(MOST_TURNS, PACKED_VECTORS // max(full[COLUMN] * full[DEPTH], streamed))
        full[group], groups.axis[group] = 1, -1
        for axis in range(number):
            size, room = axes.size[axis], most // full[group]
            if size > 1 and room > 1 and _group(axes, axis) == group:
                groups.whole[group] = full[group] * size
                first = BATCH_LIST + group * MOST_TURNS
                full[group] = take_turns(axes, axis, min(size, room), groups.offsets, first, full[group])
                if size > room:
                    groups.axis[group] = axis
                    break
    for group in range(4):  # renumber as `eliminated_first` will
        split, place = groups.axis[group], 0
        for axis in range(number if split >= 0 else 0):
            eliminated = axes.out[axis] == 0
            place += axes.size[axis] > 1 and (axis < split if eliminated == (group == DEPTH) else eliminated)
        groups.axis[group] = place if split >= 0 else -1


@routine
def _pack_right(operation: Operation, groups: Groups, pattern: I64, corner: int, panel: F64) -> None:
    entries, scale, offsets, packed = (
        operation.right.entries,
        simd.broadcast(operation.right.scale),
        groups.offsets.right,
        0,
    )
    for batch in offsets[BATCH_LIST : BATCH_LIST + groups.turns[BATCH]]:
        for column in offsets[COLUMN_LIST : COLUMN_LIST + groups.turns[COLUMN]]:
            for depth in offsets[DEPTH_LIST : DEPTH_LIST + groups.turns[DEPTH]]:
                vector = simd.permute(simd.load(entries, corner + batch + column + depth), pattern, 0)
                simd.store(panel, packed, simd.multiply(vector, scale))
                packed += LANES


@routine
def _run_block(operation: Operation, scratch: Scratch, chunk: int, corner: Corner, panel: F64, again: bool) -> None:
    """`again`: an earlier block has begun the same entries of the result."""
    groups, buffers, offsets = scratch.groups, scratch.buffers, scratch.groups.offsets
    batches, rows, columns, depth = groups.turns[BATCH], groups.turns[ROW], groups.turns[COLUMN], groups.turns[DEPTH]
    # The strips go by in the order of their addresses, as far as two loops can arrange it.
    batch_inside = rows > ROWS and offsets.out[BATCH_LIST + 1] < offsets.out[ROW_LIST + ROWS]
    batch = row = 0
    for _ in range(batches * ((rows + ROWS - 1) // ROWS)):
        first, last = ROW_LIST + row, ROW_LIST + min(row + ROWS, rows)
        left = corner.left + offsets.left[BATCH_LIST + batch]
        _pack_left(operation, scratch, chunk, left, offsets.left[first:last])
        if operation.maximise:
            _multiply(buffers, panel[batch * columns * depth * LANES :], columns, depth, True)
        else:
            _multiply(buffers, panel[batch * columns * depth * LANES :], columns, depth, False)
        out = corner.out + offsets.out[BATCH_LIST + batch]
        _write_tile(operation, scratch, chunk, out, offsets.out[first:last], again)
        if batch_inside:
            batch, row = (batch + 1, row) if batch + 1 < batches else (0, row + ROWS)
        else:
            batch, row = (batch, row + ROWS) if row + ROWS < rows else (batch + 1, 0)


@inline
def _pack_left(operation: Operation, scratch: Scratch, chunk: int, corner: int, rows: I64) -> None:
    entries, scale, strips = operation.left.entries, simd.broadcast(operation.left.scale), scratch.buffers.left
    depths = scratch.groups.offsets.left[DEPTH_LIST : DEPTH_LIST + scratch.groups.turns[DEPTH]]
    for row in range(len(rows)):
        first, packed = corner + rows[row], row * LANES
        for depth in depths:
            vector = simd.permute(simd.load(entries, first + depth), scratch.chunks.left, chunk * LANES)
            simd.store(strips, packed, simd.multiply(vector, scale))
            packed += STRIP


@inline
def _accumulate(total: simd.Strip, strip: simd.Strip, panel: F64, index: int, maximise: bool) -> simd.Strip:
    vector = simd.load(panel, index)
    return simd.larger_product(total, strip, vector) if maximise else simd.add_product(total, strip, vector)


@inline
def _multiply(buffers: Buffers, panel: F64, columns: int, depth: int, maximise: bool) -> None:
    """tile = left × panel, four columns at a time while there are so many."""
    strips, tile, stride = buffers.left, buffers.tile, depth * LANES
    for column in range(0, columns - 3, 4):
        a = b = c = d = simd.zero_strip()
        for k in range(depth):
            strip, index = simd.load_strip(strips, k * STRIP), column * stride + k * LANES
            a = _accumulate(a, strip, panel, index, maximise)
            b = _accumulate(b, strip, panel, index + stride, maximise)
            c = _accumulate(c, strip, panel, index + 2 * stride, maximise)
            d = _accumulate(d, strip, panel, index + 3 * stride, maximise)
        simd.store_strip(tile, column * STRIP, a)
        simd.store_strip(tile, (column + 1) * STRIP, b)
        simd.store_strip(tile, (column + 2) * STRIP, c)
        simd.store_strip(tile, (column + 3) * STRIP, d)
    for column in range(columns & -4, columns):
        a = simd.zero_strip()
        for k in range(depth):
            a = _accumulate(a, simd.load_strip(strips, k * STRIP), panel, column * stride + k * LANES, maximise)
        simd.store_strip(tile, column * STRIP, a)


@inline
def _combine(a: simd.Vector, b: simd.Vector, maximise: bool) -> simd.Vector:
    return simd.larger(a, b) if maximise else simd.add(a, b)


@inline
def _write_tile(operation: Operation, scratch: Scratch, chunk: int, corner: int, rows: I64, again: bool) -> None:
    entries, maximise, moduli = operation.out.entries, operation.maximise, operation.moduli
    chunks, tile, extremes = scratch.chunks, scratch.buffers.tile, scratch.buffers.extremes
    folds, written = chunks.folds[chunk], chunks.written[chunk]
    begun = written if again else chunks.shared[chunk]
    least, largest = simd.load(extremes, 0), simd.load(extremes, LANES)
    for column in range(scratch.groups.turns[COLUMN]):
        first = corner + scratch.groups.offsets.out[COLUMN_LIST + column]
        for row in range(len(rows)):
            vector = simd.load(tile, column * STRIP + row * LANES)
            if folds:
                lanes, vector = vector, simd.broadcast(0.0)
                for fold in range(chunk * LANES, chunk * LANES + folds):
                    vector = _combine(vector, simd.permute(lanes, chunks.sources, fold * LANES), maximise)
            if begun:
                vector = _combine(vector, simd.load_lanes(entries, first + rows[row], begun), maximise)
            if len(moduli):
                vector = simd.remainder(vector, simd.load(moduli, (first + rows[row]) & (len(moduli) - LANES)))
            least, largest = simd.least_positive(least, vector), simd.larger(largest, vector)
            simd.store_lanes(entries, first + rows[row], vector, written)
    simd.store(extremes, 0, least)
    simd.store(extremes, LANES, largest)
