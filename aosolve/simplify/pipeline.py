"""The cheap simplifications that `auto` makes before it plans."""

import math
from functools import partial

import numpy as np

from aosolve.arrays import F64, I32, lengths
from aosolve.core.problem import Problem
from aosolve.core.query import Answer, Query, Task
from aosolve.core.settings import Settings
from aosolve.numbers.weight import Weight
from aosolve.simplify.equivalence import identify_equivalent
from aosolve.simplify.evidence import absorb
from aosolve.simplify.nested import merge_nested
from aosolve.simplify.propagate import Propagator
from aosolve.simplify.recode import restrict
from aosolve.simplify.reduction import (
    Reduction,
    asked_about,
    contradiction,
    unchanged,
)
from aosolve.simplify.states import merge_states
from aosolve.simplify.tabulate import dense_sizes, tabulate, tabulate_small

MOST_ROUNDS = 6
LEAST_EXCHANGED_DEGREE = 20
WORKING_COPIES = 8  # of the tables, that merging and factorising may hold at once


def simplify(problem: Problem, query: Query) -> Reduction:
    """A formula stays a formula, for the engines that learn clauses; a network's small constraints join its tables."""
    reduction = absorb(problem, query).apply(make_consistent).apply(drop_full_relations).apply(drop_weights)
    if reduction.problem.relations.number > 1 and reduction.problem.sizes.max() == 2:
        from aosolve.simplify.parity import eliminate_parities

        reduction = reduction.apply(eliminate_parities).apply(make_consistent)
    if not is_formula(reduction.problem):
        reduction = reduction.apply(count_alike).apply(tabulate_small).apply(simplify_tables)
    return reduction.apply(drop_unmentioned)


def count_alike(problem: Problem, query: Query) -> Reduction:
    """A variable in few tables is cheap to eliminate as it is."""
    candidates = np.bincount(problem.tables.scope, minlength=len(problem.sizes)) >= LEAST_EXCHANGED_DEGREE
    is_suited = query.outermost is None and not query.is_counted and query.task is not Task.SAMPLES
    if not is_suited or np.count_nonzero(candidates & (problem.sizes == 2)) < LEAST_EXCHANGED_DEGREE:
        return unchanged(problem, query)
    from aosolve.simplify.exchangeable import count_exchangeable

    return count_exchangeable(problem, query, candidates)


def as_tables(problem: Problem, query: Query, settings: Settings) -> Reduction:
    """A simplified problem in the form that elimination takes: tables only, and small ones, within the memory limit."""
    from aosolve.simplify.chain import chain
    from aosolve.simplify.factorise import factorise

    reduction = unchanged(problem, query)
    if query.is_projected:
        from aosolve.simplify.projection import project_out

        reduction = reduction.apply(project_out)
    if problem.sizes.max(initial=0) > 2:
        reduction = reduction.apply(tabulate_small)
    reduction = reduction.apply(partial(chain, most_entries=8, exclusions=True))
    reduction = reduction._replace(problem=tabulate(reduction.problem, settings))
    if WORKING_COPIES * reduction.problem.tables.entries.nbytes > settings.memory_bytes:
        return reduction
    return reduction.apply(merge_nested).apply(factorise).apply(merge_nested)


def as_sum(problem: Problem, query: Query) -> Reduction:
    """For estimates, in which a count is the sum over tables of zeros and ones."""
    if query.is_weighted:
        return unchanged(problem, query._replace(with_count=False))
    tables = problem.tables.indicators()
    return unchanged(problem._replace(tables=tables), query._replace(task=Task.SUM))


def simplify_tables(problem: Problem, query: Query) -> Reduction:
    """Each step opens the way for the others, so they go round while they gain."""
    reduction = unchanged(problem, query)
    for _ in range(MOST_ROUNDS):
        before = _extent(reduction.problem)
        for step in (merge_nested, make_consistent, identify_equivalent, merge_states):
            reduction = reduction.apply(step)
        if _extent(reduction.problem) > 0.99 * before - 1:
            break
    return reduction


def _extent(problem: Problem) -> int:
    return int(problem.sizes.sum()) + len(problem.tables.scope)


def is_formula(problem: Problem) -> bool:
    """It weighs only single variables, and any other table is a 0/1 table of two-state variables."""
    tables = problem.tables
    joint = lengths(tables.scope_start) > 1
    if not joint.any():
        return True
    entries = tables.entries[joint.repeat(lengths(tables.entry_start))]
    return bool(problem.sizes.max() == 2 and ((entries == 0) | (entries == 1)).all())


def make_consistent(problem: Problem, query: Query) -> Reduction:
    """Rule out the states that arc consistency rules out."""
    if not problem.clauses.number and not problem.relations.number and problem.tables.entries.all():
        return unchanged(problem, query)
    propagator = Propagator(problem)
    alive = propagator.all_states()
    if not propagator.propagate(alive):
        return contradiction(query)
    return unchanged(problem, query) if alive.all() else restrict(problem, query, alive)


def drop_full_relations(problem: Problem, query: Query) -> Reduction:
    relations = problem.relations
    if relations.number:
        tuples = lengths(relations.state_start) // lengths(relations.scope_start)
        binding = tuples < dense_sizes(problem.sizes, relations.scope_start, relations.scope)
        problem = problem._replace(relations=relations.take(binding.nonzero()[0]))
    return unchanged(problem, query)


def drop_weights(problem: Problem, query: Query) -> Reduction:
    """A count depends only on where the tables are zero."""
    if not query.is_weighted and problem.tables.number:
        tables = problem.tables.indicators()
        binding = np.minimum.reduceat(tables.entries, tables.entry_start[:-1]) == 0
        problem = problem._replace(tables=tables.take(binding.nonzero()[0]))
    return unchanged(problem, query)


def drop_unmentioned(problem: Problem, query: Query) -> Reduction:
    """A variable in no scope multiplies the weight and the count by its size. Samples keep it, since they draw it."""
    free = np.ones(len(problem.sizes), bool)
    for scope in (problem.tables.scope, problem.clauses.var, problem.relations.scope):
        free[scope] = False
    if query.task is Task.SAMPLES or not free.any():
        return unchanged(problem, query)
    asked, kept, (sizes, tables, clauses, relations) = asked_about(problem, query), (~free).nonzero()[0], problem
    number = (~free).cumsum(dtype=np.int32) - 1
    smaller = Problem(
        sizes[kept],
        tables._replace(scope=number[tables.scope]),
        clauses._replace(var=number[clauses.var]),
        relations._replace(scope=number[relations.scope]),
    )
    over = None if query.over is None else asked[kept].nonzero()[0].astype(np.int32)

    def states(rows: I32) -> I32:
        whole = np.zeros((*rows.shape[:-1], len(sizes)), np.int32)
        whole[..., kept] = rows
        return whole

    def shares(known: F64) -> F64:
        whole = (1 / sizes).repeat(sizes)
        whole[(~free).repeat(sizes)] = known
        return whole

    lift = partial(Answer.translated, states=states, shares=shares)
    summed = sizes[free & (~asked if query.maximises else asked | (not query.is_projected))]
    count = math.prod(int(size) ** int(times) for size, times in zip(*np.unique(summed, return_counts=True)))
    return Reduction(smaller, query._replace(over=over), lift, kept.astype(np.int32)).scaled(Weight.of(count), count)
