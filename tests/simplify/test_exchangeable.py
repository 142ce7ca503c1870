import itertools
import math

import numpy as np
import pytest
from hypothesis import given

from aosolve.auto.portfolio import solve
from aosolve.core.clauses import Clauses
from aosolve.core.problem import Problem
from aosolve.core.query import Query, Task
from aosolve.core.run import Run
from aosolve.core.settings import Settings
from aosolve.core.steps import finish
from aosolve.core.tables import Tables
from aosolve.simplify.exchangeable import count_exchangeable

from oracle import check
from strategies import random_subset, seeds


def relational(seed):
    """Groups of variables that share their tables, a few of which are then made to differ."""
    rng = np.random.default_rng(seed)
    group, spread = rng.integers(3, size=rng.integers(3, 8)), rng.choice([1, 1, 60])
    n, templates = len(group), 10 ** rng.uniform(-spread, spread, (3, 3, 2, 2))
    linked, tables = rng.random((3, 3)) < 0.7, []
    for u, v in itertools.permutations(range(n), 2):
        if linked[group[u], group[v]]:
            table = templates[group[u], group[v]]
            tables.append(([u, v], table) if rng.random() < 0.5 else ([v, u], table.T))
    tables += [([v], templates[0, group[v], 0]) for v in range(n)]
    for _ in range(rng.integers(3)):
        scope = rng.permutation(n + 1)[: rng.integers(1, 4)]
        tables.append((scope, rng.choice([0, 1, 1, 2, 1 + 1e-7], [2 + (v == n) for v in scope])))
    sizes = np.append(np.full(n, 2), 3).astype(np.int32)
    return Problem(sizes, Tables.of(tables), Clauses.of([[(0, [1]), (n, [0, 2])]] * (seed % 4 == 0), sizes))


def counted(problem, query):
    return count_exchangeable(problem, query, np.ones(len(problem.sizes), bool))


@given(seeds)
def test_counts_stand_for_exchangeable_variables(seed):
    problem = relational(seed)
    some = Query(Task.MARGINALS, random_subset(problem, seed))
    for query in (Query(Task.SUM), Query(Task.MARGINALS), some, Query(Task.MAXIMUM)):
        reduction = counted(problem, query)
        check(problem, query, reduction.lift(finish(solve(reduction.problem, reduction.query, Settings(), Run()))))


def test_most_of_those_problems_shrink():
    problems = [relational(seed) for seed in range(20)]
    assert sum(len(counted(problem, Query(Task.SUM)).problem.sizes) < len(problem.sizes) for problem in problems) > 12


def test_a_clique_of_200_is_summed_beyond_the_range_of_floats():
    n, agreeing = 200, np.array([[2.0, 1], [1, 2]])
    tables = [(pair, agreeing) for pair in itertools.combinations(range(n), 2)] + [
        ([v], np.array([1.0, 3])) for v in range(n)
    ]
    terms = [math.comb(n, k) * 3**k << math.comb(k, 2) + math.comb(n - k, 2) for k in range(n + 1)]
    found = finish(solve(Problem(np.full(n, 2, np.int32), Tables.of(tables)), Query(Task.MARGINALS), Settings(), Run()))
    assert found.weight.log10 == pytest.approx(math.log10(sum(terms)), abs=1e-9)
    assert found.marginals[0] == pytest.approx(
        sum((n - k) * t for k, t in enumerate(terms)) / (n * sum(terms)), rel=1e-9
    )


@pytest.mark.parametrize("table", [[[1, 10], [10, 1]], [[1, 1e300], [1e300, 1.1]], [[1, 3], [3, 1.1]]])
def test_rounding_does_not_tell_the_variables_of_a_large_clique_apart(table):
    tables = Tables.of([(pair, np.array(table, float)) for pair in itertools.combinations(range(300), 2)])
    assert counted(Problem(np.full(300, 2, np.int32), tables), Query(Task.SUM)).problem.sizes.tolist() == [301]
