"""The compiled loop that runs a program's steps, and keeps every table within the range of floats.

A table's entries share one power of two, and the exponents of its least positive and its largest entry are known. If
those prove that no term of a step can underflow or overflow, the step is plain. Otherwise it is wide: each entry of
its result gets an exponent of its own, until a later table is narrow enough to share one again.
"""

from typing import NamedTuple

import numpy as np

from aosolve.arrays import F64, I32, I64, U8
from aosolve.core.tables import Tables
from aosolve.eliminate.axes import Operation, Share, Table, find_axes, table_axes, turn
from aosolve.eliminate.program import Program
from aosolve.eliminate.scalar import UNSEEN, contract_small, contract_wide, note_extremes, wide_entry
from aosolve.eliminate.steps import CHOOSE, DERIVE, LOAD, MAX, REPORT
from aosolve.eliminate.trace import Trace, choose, report_marginal
from aosolve.eliminate.vector import Scratch, contract_vectors
from aosolve.jit import inline, kernel, routine
from aosolve.jit.records import Record
from aosolve.jit.simd import LANES
from aosolve.numbers import wide

PLAIN_EXPONENT = 970  # terms within 2**±this have a finite sum, and are normal floats
SMALL_TERMS = 160  # also few enough that a sum of products of residues is exact
SLICE_NS = 4_000_000

# Why `advance` returned.
FINISHED, ZERO, PAUSED, LARGE_STEP, NO_EXPONENTS = range(5)


class Meter(Record):
    step: int  # the next to run
    stop: int  # the first not to run
    work: int  # in nominal nanoseconds, since the meter was last read
    multiplications: int
    entries: int
    large_work: int  # of the step that was left to be shared out


class Ranges(NamedTuple):
    """By step."""

    exponent: I64  # of the power of two that the entries share
    low: I64  # the exponent of the least positive entry
    high: I64
    is_wide: U8


class Memory(NamedTuple):
    arena: F64
    exponents: I64  # beside the arena's entries; empty until a step is wide
    ranges: Ranges
    moduli: F64  # see Operation
    meter: Meter
    large_ns: int  # a longer step is left to be shared out


class Scale(Record):
    factor: float  # of either sign
    exponent: int


class Ports(NamedTuple):
    """What a program reads and writes. Variables go by rank."""

    tables: Tables
    fixed: I32  # the states of the conditioned variables, and 0 for the others
    trace: Trace
    marginals: F64
    marginal_start: I64
    derivatives: F64  # beside the tables' entries. The root's are added to them, times the scale
    scale: Scale
    exponents: I64 = np.empty(0, np.int64)  # none, or one beside each of the tables' entries

    @staticmethod
    def of(tables: Tables, variables: int, rows: int, marginals: F64, marginal_start: I64, derivatives: F64) -> "Ports":
        fixed, trace = np.zeros(variables, np.int32), Trace.room(variables, rows)
        return Ports(tables, fixed, trace, marginals, marginal_start, derivatives, Scale())


@kernel
def advance(program: Program, memory: Memory, ports: Ports, scratch: Scratch) -> int:
    """Run from the meter's step to its stop, but not for long, and not into a step that should be shared out."""
    meter, steps = memory.meter, program.steps
    while meter.step < meter.stop:
        step = meter.step
        if meter.work > SLICE_NS:
            return PAUSED
        if steps.kind[step] == LOAD:
            if len(ports.exponents) and not len(memory.exponents):
                return NO_EXPONENTS
            _load(program, memory, ports, scratch, step)
        elif steps.kind[step] == DERIVE:
            _derive(program, memory, ports, scratch, step)
        else:
            status = _run_step(program, memory, ports, scratch, step, Share(0, 0, 0, 1))
            if status != FINISHED:
                return status
        if not conclude(program, memory, scratch.buffers.extremes):
            return ZERO
    return FINISHED


@kernel
def run_share(program: Program, memory: Memory, ports: Ports, scratch: Scratch, share: Share) -> None:
    """Part of the large step at which `advance` stopped."""
    _run_step(program, memory, ports, scratch, memory.meter.step, share)


@inline
def table_of(program: Program, memory: Memory, step: int) -> Table:
    offset, steps = program.offset[step], program.steps
    exponents = memory.exponents[offset:] if memory.ranges.is_wide[step] else memory.exponents[:0]
    return Table(memory.arena[offset:], exponents, steps.scope[steps.begin[step] : steps.end[step]])


@routine
def _scaling(ranges: Ranges, left: int, right: int) -> tuple[float, int]:
    """The power of two that centres the terms on 1, and its exponent; or zeros if the terms need a wide step."""
    low, high = ranges.low[left] + ranges.low[right], ranges.high[left] + ranges.high[right]
    shift = -(low + high) >> 1
    reach = max(high + shift, abs(shift), ranges.high[right] + shift, -ranges.low[right] - shift)
    if reach > PLAIN_EXPONENT or ranges.is_wide[left] or ranges.is_wide[right]:
        return 0.0, 0
    return wide.power_of_two(shift), shift


@routine
def _run_step(program: Program, memory: Memory, ports: Ports, scratch: Scratch, step: int, share: Share) -> int:
    """A share of no threads stands for the whole step, provided that it is not large."""
    steps, ranges, meter, entries, axes = program.steps, memory.ranges, memory.meter, program.entries, scratch.axes
    kind, left, right = steps.kind[step], steps.left[step], steps.right[step]
    if kind < CHOOSE and entries[left] < entries[right]:
        left, right = right, left
    scale, shift = _scaling(ranges, left, right)
    ranges.exponent[step] = ranges.exponent[left] + ranges.exponent[right] - shift
    ranges.is_wide[step] = kind < CHOOSE and not scale
    if ranges.is_wide[step] and not len(memory.exponents):
        return NO_EXPONENTS
    out, first, second = (
        table_of(program, memory, step),
        table_of(program, memory, left),
        table_of(program, memory, right),
    )
    operation = Operation(out, first, second, scale, kind == MAX, memory.moduli)
    if kind == CHOOSE:
        meter.work += choose(operation, program.sizes, ports.trace, SLICE_NS)
        return PAUSED if ports.trace.resume.used else FINISHED
    if kind == REPORT:
        report_marginal(operation, ports.marginals[ports.marginal_start[out.scope[0]] :][: entries[left]])
        return FINISHED
    number, terms = find_axes(axes, program.sizes, out.scope, first.scope, second.scope), 1
    for size in axes.size[:number]:
        terms *= size
    if not share.threads:
        traffic = entries[step] + entries[left] + entries[right]
        work = min(2 * terms, 500 + terms // 32 + traffic // 3) if scale else 4 * terms
        meter.multiplications += terms
        meter.entries += entries[step]
        if work > memory.large_ns:
            meter.large_work = work
            return LARGE_STEP
        meter.work += 30 + work
        share = Share(0, 1, 0, 1)
    if not scale:
        contract_wide(operation, axes, number, scratch.loops, share)
    elif terms <= SMALL_TERMS:
        contract_small(operation, axes, number, scratch.loops, scratch.buffers.extremes)
    else:
        contract_vectors(operation, scratch, number, share)
    return FINISHED


@routine
def _load(program: Program, memory: Memory, ports: Ports, scratch: Scratch, step: int) -> None:
    steps, tables, axes = program.steps, ports.tables, scratch.axes
    scope = steps.scope[steps.begin[step] : steps.end[step]]
    source = table_axes(axes, tables, steps.left[step], program.sizes, ports.fixed, scope)
    memory.ranges.exponent[step], memory.ranges.is_wide[step] = 0, len(ports.exponents) > 0
    for entry in range(program.offset[step], program.offset[step] + program.entries[step]):
        memory.arena[entry] = tables.entries[source]
        if len(ports.exponents):
            memory.exponents[entry] = ports.exponents[source]
        note_extremes(scratch.buffers.extremes, tables.entries[source])
        _, source, _ = turn(axes, len(scope), 0, source, 0)
    memory.meter.work += 30 + 2 * program.entries[step]


@routine
def _derive(program: Program, memory: Memory, ports: Ports, scratch: Scratch, step: int) -> None:
    gradient, load, axes = program.steps.left[step], program.steps.right[step], scratch.axes
    table, shift = table_of(program, memory, gradient), memory.ranges.exponent[gradient] + ports.scale.exponent
    target = table_axes(axes, ports.tables, program.steps.left[load], program.sizes, ports.fixed, table.scope)
    for entry in range(program.entries[gradient]):
        mantissa, exponent = wide.normalise(*wide_entry(table, entry))
        ports.derivatives[target] += ports.scale.factor * wide.nearest_float(mantissa, exponent + shift)
        _, target, _ = turn(axes, len(table.scope), 0, target, 0)
    memory.meter.work += 30 + 3 * program.entries[gradient]


@kernel
def conclude(program: Program, memory: Memory, extremes: F64) -> bool:
    """Record the range of the table just made, and move on. False if it is all zeros, as the root then is."""
    step, ranges, least, largest = memory.meter.step, memory.ranges, UNSEEN, 0.0
    memory.meter.step += 1
    for lane in range(LANES):
        least, largest = min(least, extremes[lane]), max(largest, extremes[LANES + lane])
        extremes[lane], extremes[LANES + lane] = UNSEEN, 0.0
    if len(memory.moduli) or program.steps.kind[step] >= CHOOSE:
        return True
    if ranges.is_wide[step]:
        first, end = program.offset[step], program.offset[step] + program.entries[step]
        return _narrow(memory.arena[first:end], memory.exponents[first:end], ranges, step)
    ranges.low[step], ranges.high[step] = wide.normalise(least, 0)[1], wide.normalise(largest, 0)[1]
    return largest > 0


@routine
def _narrow(entries: F64, exponents: I64, ranges: Ranges, step: int) -> bool:
    """Make a wide table plain if its entries can share an exponent. False if they are all zero."""
    low, high = 1 << 62, -1 << 62
    for k in range(len(entries)):
        if entries[k]:
            low, high = min(low, exponents[k]), max(high, exponents[k])
    if low <= high <= low + 2 * PLAIN_EXPONENT:
        centre = (low + high) >> 1
        for k in range(len(entries)):
            entries[k] *= wide.power_of_two(exponents[k] - centre if entries[k] else 0)
        ranges.exponent[step] += centre
        ranges.low[step], ranges.high[step], ranges.is_wide[step] = low - centre, high - centre, 0
    return low <= high
