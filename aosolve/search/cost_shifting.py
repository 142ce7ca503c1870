"""Cost shifting: move log2 weight between tables that share a variable, which changes no assignment's weight.

The sum of the tables' maxima bounds the best assignment, and sequential reweighted message passing (Kolmogorov 2015)
drives it down towards the bound of the linear relaxation. Mini-buckets on the shifted tables start from there.
"""

import math
from typing import NamedTuple

import numpy as np

from aosolve.arrays import F64, I32, I64, group, owners
from aosolve.engine import Progress, Steps
from aosolve.jit import inline, kernel
from aosolve.model.problem import Problem
from aosolve.search.space import Forms

FORWARD, BACKWARD, EVENLY = range(3)
SECONDS_PER_ENTRY, SECONDS_PER_TABLE = 1.5e-9, 2e-8
LEAST_GAIN = 1e-9


class Shifts(NamedTuple):
    """Variable v occurs in tables at start[v]:start[v + 1] of the next four arrays."""

    sizes: I32
    start: I64
    first_entry: I64
    end_entry: I64
    stride: I64
    leads: I32  # bit FORWARD: the table has a later variable; bit BACKWARD: an earlier one
    entries: F64
    state_start: I64
    held: F64  # by state: weight taken from the tables and not yet given back
    moments: F64

    @staticmethod
    def of(problem: Problem, log_tables: F64) -> "Shifts":
        tables, sizes = problem.tables, problem.sizes
        start, terms = group(tables.scope, len(sizes))
        owner, firsts = owners(tables.scope_start), np.minimum(tables.scope_start[:-1], len(tables.scope) - 1)
        later = tables.scope < np.maximum.reduceat(tables.scope, firsts)[owner]
        earlier = tables.scope > np.minimum.reduceat(tables.scope, firsts)[owner]
        table, state_start = owner[terms], problem.state_start()
        return Shifts(
            sizes,
            start,
            tables.entry_start[table],
            tables.entry_start[table + 1],
            Forms.of(sizes, tables.scope_start, tables.scope).stride[terms],
            (later << FORWARD | earlier << BACKWARD)[terms].astype(np.int32),
            log_tables,
            state_start,
            np.zeros(state_start[-1]),
            np.empty(sizes.max()),
        )

    def improve(self, work_seconds: float) -> Steps[None]:
        """Shift `entries` in place for about that long, or until the bound stands still."""
        seconds = SECONDS_PER_ENTRY * (self.end_entry - self.first_entry).sum() + SECONDS_PER_TABLE * len(self.stride)
        before = math.inf
        for _ in range(1 + int(work_seconds / (2 * seconds))):
            _sweep(self, FORWARD)
            bound = _sweep(self, BACKWARD)
            yield Progress(2 * seconds)
            if not bound < before - LEAST_GAIN:
                break
            before = bound
        _sweep(self, EVENLY)


@kernel
def _sweep(shifts: Shifts, direction: int) -> float:
    """Each variable collects from its tables, and hands on to those that lead further. Returns the bound."""
    bound, n = 0.0, len(shifts.sizes)
    for turn in range(n):
        v = n - 1 - turn if direction == BACKWARD else turn
        held, onward, behind = shifts.held[shifts.state_start[v] : shifts.state_start[v + 1]], 0, 0
        for k in range(shifts.start[v], shifts.start[v + 1]):
            _collect(shifts, k, held)
            onward += direction == EVENLY or shifts.leads[k] >> direction & 1
            behind += direction != EVENLY and shifts.leads[k] >> (1 - direction) & 1
        share, largest = 1 / max(onward, behind, 1), -math.inf
        for k in range(shifts.start[v], shifts.start[v + 1]):
            if direction == EVENLY or shifts.leads[k] >> direction & 1:
                _add(shifts, k, held, share)
        for state in range(len(held)):
            if held[state] > -math.inf:
                held[state] *= 1 - onward * share
            largest = max(largest, held[state])
        bound += largest
    return bound


@inline
def _collect(shifts: Shifts, k: int, held: F64) -> None:
    """Move a table's largest entry for each state of a variable into `held`."""
    moments, stride = shifts.moments[: len(held)], shifts.stride[k]
    for state in range(len(held)):
        largest = -math.inf
        for first in range(shifts.first_entry[k] + state * stride, shifts.end_entry[k], stride * len(held)):
            for entry in range(first, first + stride):
                largest = max(largest, shifts.entries[entry])
        held[state] += largest
        moments[state] = largest if largest > -math.inf else 0.0
    _add(shifts, k, moments, -1.0)


@inline
def _add(shifts: Shifts, k: int, by_state: F64, share: float) -> None:
    entry = shifts.first_entry[k]
    while entry < shifts.end_entry[k]:
        for state in range(len(by_state)):
            for _ in range(shifts.stride[k]):
                shifts.entries[entry] += share * by_state[state]
                entry += 1
