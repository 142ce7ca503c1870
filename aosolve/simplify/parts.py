"""A formula's parts that share no variable. Its count is the product of theirs."""

import numpy as np

from aosolve.arrays import lengths
from aosolve.core.problem import Problem
from aosolve.core.query import Query
from aosolve.plan.pseudo_tree import connected
from aosolve.simplify.reduction import Reduction, asked_about, unchanged

MOST_PARTS = 16


def disjoint_parts(problem: Problem, query: Query, least_variables: int) -> list[Reduction]:
    """Of tables and clauses, the largest last. Whatever is too small to be a part goes with the first."""
    scopes, asked = problem.scopes(), asked_about(problem, query)
    component = connected(scopes, len(problem.sizes))
    sizes = np.bincount(component)
    large = sizes.argsort(kind="stable")[-MOST_PARTS:]
    if len(large := large[sizes[large] >= least_variables]) < 2:
        return [unchanged(problem, query)]
    part_of_component = np.zeros(len(sizes), np.int64)
    part_of_component[large] = np.arange(len(large))
    part, has_variables = part_of_component[component], lengths(scopes.start) > 0
    of_scope = np.zeros(len(has_variables), np.int64)
    of_scope[has_variables] = part[scopes.var[scopes.start[:-1][has_variables]]]

    def kept(k: int) -> Reduction:
        tables, clauses = (np.flatnonzero(own) for own in np.split(of_scope == k, [problem.tables.number]))
        variables = np.flatnonzero(part == k).astype(np.int32)
        own = Problem(problem.sizes, problem.tables.take(tables), problem.clauses.take(clauses))
        own = own.renumbered((part == k).cumsum(dtype=np.int32) - 1, problem.sizes[variables])
        over = None if query.over is None else np.flatnonzero(asked[variables]).astype(np.int32)
        return unchanged(own, query._replace(over=over))._replace(origin=variables)

    return [kept(k) for k in range(len(large))]
