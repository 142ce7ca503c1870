"""Long clauses and wide relations as small constraints, linked by new variables that the original ones determine."""

import numpy as np

from aosolve.arrays import I32, I64, lengths, owners, starts
from aosolve.engine import Query, Settings, finish
from aosolve.model.clauses import Clauses
from aosolve.model.problem import Problem, Scopes
from aosolve.model.relations import Relations
from aosolve.model.tables import Tables
from aosolve.simplify.reduction import Reduction, asked_about, extended, unchanged
from aosolve.simplify.tabulate import dense_sizes

MOST_ENTRIES = 64
# OR_GATE[p, q] is the table of (x, y, z) that says z = (x == p or y == q).
OR_GATE = np.fromfunction(lambda p, q, x, y, z: z == ((x == p) | (y == q)), (2,) * 5).astype(np.float64)


def chain(problem: Problem, query: Query, most_entries: int = MOST_ENTRIES) -> Reduction:
    """Break up each constraint of an absorbed problem whose table would be large, at least over `most_entries`."""
    reduction = index_tuples(problem, query, most_entries)
    for step in (indicate_literals, link_literals):
        reduction = reduction.then(step(reduction.problem, reduction.query, most_entries))
    return reduction


def index_tuples(problem: Problem, query: Query, most_entries: int) -> Reduction:
    """A sparse relation becomes a variable with a state for each tuple, tied to each variable of the scope."""
    sizes, relations = problem.sizes, problem.relations
    if not relations.number:
        return unchanged(problem, query)
    first, arity = relations.scope_start[:-1], lengths(relations.scope_start)
    tuples = lengths(relations.state_start) // arity
    linked = tuples * np.add.reduceat(sizes[relations.scope], first, dtype=np.int64)
    wide = dense_sizes(sizes, relations.scope_start, relations.scope) > np.maximum(16 * linked, most_entries)
    if not wide.any():
        return unchanged(problem, query)
    links = Relations.of(
        ((len(sizes) + r, v), np.column_stack([np.arange(len(rows)), column]))
        for r, (scope, rows) in enumerate(relations.take(wide.nonzero()[0]).each())
        for v, column in zip(scope, rows.T)
    )
    larger = problem._replace(
        sizes=np.concatenate([sizes, tuples[wide]], dtype=np.int32),
        relations=relations.take((~wide).nonzero()[0]).join(links),
    )
    asked = np.logical_and.reduceat(asked_about(problem, query)[relations.scope], first)
    return extended(problem, query, larger, asked[wide])


def indicate_literals(problem: Problem, query: Query, most_entries: int) -> Reduction:
    """In large clauses, a literal on a many-valued variable becomes a two-state variable that says whether it holds."""
    sizes, clauses = problem.sizes, problem.clauses
    if not clauses.number or sizes.max() <= 2:
        return unchanged(problem, query)
    large = dense_sizes(sizes, clauses.start, clauses.var) > most_entries
    replaced = (large.repeat(lengths(clauses.start)) & (sizes[clauses.var] > 2)).nonzero()[0]
    if not len(replaced):
        return unchanged(problem, query)
    keys, indicator = np.unique(clauses.offset[replaced] * len(sizes) + clauses.var[replaced], return_inverse=True)
    offset, var = np.divmod(keys, len(sizes))
    state_start = starts(sizes[var])
    holds = clauses.truth[np.arange(state_start[-1]) + (offset - state_start[:-1]).repeat(sizes[var])]
    scope = np.column_stack([var, len(sizes) + np.arange(len(var))])
    definitions = _uniform_tables(scope, 2 * state_start, np.column_stack([1 - holds, holds]))
    new_var, new_offset = clauses.var.copy(), clauses.offset.copy()
    new_var[replaced], new_offset[replaced] = len(sizes) + indicator, 1
    larger = problem._replace(
        sizes=_with_booleans(sizes, len(var)),
        tables=problem.tables.join(definitions),
        clauses=Clauses(clauses.start, new_var, new_offset, clauses.truth),
    )
    return extended(problem, query, larger, asked_about(problem, query)[var])


def link_literals(problem: Problem, query: Query, most_entries: int) -> Reduction:
    """A long clause on two-state variables becomes a row of OR gates, which ends in a clause of three literals."""
    sizes, clauses = problem.sizes, problem.clauses
    is_long = lengths(clauses.start) >= max(most_entries.bit_length(), 4)
    if not is_long.any():
        return unchanged(problem, query)
    short, long = clauses.take((~is_long).nonzero()[0]), clauses.take(is_long.nonzero()[0])
    asked, rank = asked_about(problem, query), _tree_ranks(problem._replace(clauses=short), long)
    # The query's own variables come first, so that as many gates as possible depend on them alone.
    order = np.lexsort((rank[long.var], ~asked[long.var], owners(long.start)))
    var, state = long.var[order], long.truth[long.offset[order] + 1]
    place = np.arange(len(var)) - long.start[:-1].repeat(lengths(long.start))
    gated = ((place > 0) & (place < (lengths(long.start) - 2).repeat(lengths(long.start)))).nonzero()[0]
    # At each place, the literal that says whether the clause holds by then.
    so_far, so_far_state = var.copy(), state.copy()
    so_far[gated], so_far_state[gated] = len(sizes) + np.arange(len(gated)), 1
    scope = np.column_stack([so_far[gated - 1], var[gated], so_far[gated]])
    gates = _uniform_tables(scope, 8 * np.arange(len(gated) + 1), OR_GATE[so_far_state[gated - 1], state[gated]])
    tail = (long.start[1:, None] - np.arange(3, 0, -1)).ravel()
    ends = Clauses.boolean(3 * np.arange(long.number + 1), so_far[tail], so_far_state[tail])
    larger = Problem(_with_booleans(sizes, len(gated)), problem.tables.join(gates), short.join(ends), problem.relations)
    return extended(problem, query, larger, asked[var[gated]])


def _tree_ranks(rest: Problem, long: Clauses) -> I64:
    """Each variable's place in a depth-first walk of a tree decomposition, in which a long clause is one more vertex.

    A subtree's literals are then adjacent in the row, so at most two gates of a clause cross any separator.
    """
    from aosolve.plan.ordering import find_order

    n, (start, var) = len(rest.sizes), rest.scopes()
    pairs = np.column_stack([long.var, n + owners(long.start)]).ravel()
    scopes = Scopes(np.append(start, start[-1] + np.arange(2, len(pairs) + 1, 2)), np.append(var, pairs))
    return finish(find_order(_with_booleans(rest.sizes, long.number), scopes, Settings(), restarts=1)).argsort()


def _uniform_tables(scopes: np.ndarray, entry_start: I64, entries: np.ndarray) -> Tables:
    """From an array with one row a scope."""
    scope_start = scopes.shape[1] * np.arange(len(scopes) + 1)
    return Tables(scope_start, scopes.astype(np.int32).ravel(), entry_start, entries.astype(np.float64).ravel())


def _with_booleans(sizes: I32, added: int) -> I32:
    return np.concatenate([sizes, np.full(added, 2, np.int32)])
