"""Relations and clauses in bulk, from the shapes in which files and generators give them."""

import numpy as np

from aosolve.arrays import I32, I64, lengths, owners, starts
from aosolve.model.clauses import Clauses
from aosolve.model.relations import Relations
from aosolve.model.tables import Tables


def allowed_tuples(tables: Tables, sizes: I32) -> Relations:
    """The tuples of each table whose entry is not zero."""
    allowed = tables.entries.nonzero()[0]
    table, arity = owners(tables.entry_start)[allowed], lengths(tables.scope_start)
    tuple_end, rest = starts(arity[table])[1:], allowed - tables.entry_start[table]
    state_start = starts(np.bincount(table, minlength=tables.number) * arity)
    states = np.empty(state_start[-1], np.int32)
    for back in range(1, arity.max(initial=0) + 1):  # the last variable of every tuple, then the one before it
        longer = arity[table] >= back
        table, tuple_end, rest = table[longer], tuple_end[longer], rest[longer]
        rest, states[tuple_end - back] = np.divmod(rest, sizes[tables.scope[tables.scope_start[table + 1] - back]])
    return Relations(tables.scope_start, tables.scope, state_start, states)


def state_clauses(start: I64, var: I32, state: np.ndarray, positive: np.ndarray | bool, sizes: I32) -> Clauses:
    """Clauses whose literals each say that a variable is, or is not, in one state."""
    largest = int(sizes.max(initial=1))
    is_middle = (np.arange(2 * largest - 1) == largest - 1).astype(np.uint8)  # every literal is a window on this
    offset = largest - 1 - state.astype(np.int64) + np.logical_not(positive) * len(is_middle)
    return Clauses(start, var.astype(np.int32), offset, np.append(is_middle, 1 - is_middle))
