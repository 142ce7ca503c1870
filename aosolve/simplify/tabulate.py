"""Clauses and relations as 0/1 tables, for the engines that know only tables."""

import numpy as np

from aosolve.arrays import F64, I32, I64, starts
from aosolve.engine import Settings, require_memory
from aosolve.jit import kernel
from aosolve.model.clauses import Clauses
from aosolve.model.problem import Problem
from aosolve.model.relations import Relations
from aosolve.model.tables import Tables


def tabulate(problem: Problem, settings: Settings | None = None) -> Problem:
    """The same problem with tables only: its own, then one a clause, then one a relation.

    Constraints with large scopes should go through `chain` first. With `settings`, the memory limit is checked.
    """
    sizes, tables, clauses, relations = problem
    if not clauses.number and not relations.number:
        return problem
    scope_start, scope = Problem(sizes, clauses=clauses, relations=relations).scopes()
    entries = dense_sizes(sizes, scope_start, scope)
    if settings is not None:
        require_memory(16 * entries.sum(), settings, "writing the constraints as tables")
    entry_start = starts(entries)
    added = Tables(scope_start, scope, entry_start, np.zeros(entry_start[-1]))
    _fill(sizes, clauses, relations, added)
    return Problem(sizes, tables.join(added))


def dense_sizes(sizes: I32, start: I64, var: I32) -> F64:
    """The number of assignments of each scope; infinity beyond the range of a float."""
    entries = np.empty(len(start) - 1)
    _multiply_sizes(sizes, start, var, entries)
    return entries


@kernel
def _multiply_sizes(sizes: I32, start: I64, var: I32, entries: F64) -> None:
    for s in range(len(entries)):
        entries[s] = 1.0
        for k in range(start[s], start[s + 1]):
            entries[s] *= sizes[var[k]]


@kernel
def _fill(sizes: I32, clauses: Clauses, relations: Relations, tables: Tables) -> None:
    entries, number = tables.entries, len(clauses.start) - 1
    for c in range(number):
        first, count = tables.entry_start[c], 1  # the first `count` entries tabulate the literals after k
        for k in range(clauses.start[c + 1] - 1, clauses.start[c] - 1, -1):
            for s in range(sizes[clauses.var[k]] - 1, -1, -1):
                for i in range(first, first + count):
                    entries[i + s * count] = 1.0 if clauses.truth[clauses.offset[k] + s] else entries[i]
            count *= sizes[clauses.var[k]]
    for r in range(len(relations.scope_start) - 1):
        begin, end = relations.scope_start[r], relations.scope_start[r + 1]
        for row in range(relations.state_start[r], relations.state_start[r + 1], end - begin):
            position = 0
            for k in range(begin, end):
                position = position * sizes[relations.scope[k]] + relations.states[row + k - begin]
            entries[tables.entry_start[number + r] + position] = 1.0
