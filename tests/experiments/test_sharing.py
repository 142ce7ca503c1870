"""The engines that share their own work with a cluster, for which a pool of threads stands in."""

import math

import formulas
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aosolve.auto.elimination import Elimination
from aosolve.core.problem import Problem
from aosolve.core.query import Query, Task
from aosolve.core.run import Run
from aosolve.core.settings import Settings
from aosolve.core.steps import finish
from aosolve.core.tables import Tables
from aosolve.learn.counter import Counter
from aosolve.learn.tuning import Tuning
from aosolve.parallel import branches
from aosolve.parallel.pools import open_pool
from aosolve.plan.planner import Planner
from aosolve.simplify.evidence import absorb
from aosolve.simplify.pipeline import as_tables
from aosolve.simplify.reduction import unchanged

from oracle import check
from strategies import questions

KINDS = ["sum", "sum and count", "count", "projected sum", "projected count", "marginals", "some marginals"]


@pytest.fixture
def pool(monkeypatch):
    monkeypatch.setattr("aosolve.core.budgets.BEFORE_SPLITTING", 0)
    with open_pool(3, 1 << 30, None) as opened:
        yield opened


def spread_options(cnf, seed, pool):
    settings, tuning = formulas.random_options(cnf, seed)
    tuning = tuning._replace(slice_steps=100, longest_job=10.0 ** -(3 + seed % 3), cache_bytes=1 << 30)
    return settings._replace(cluster=lambda: pool), tuning


def test_the_counter_gives_its_branches_to_jobs(pool):
    jobs = []
    for seed in range(25):
        cnf = formulas.random_cnf(seed, 10)
        want = formulas.simple_count(cnf)
        for draw in range(3):
            options, run = spread_options(cnf, 3 * seed + draw, pool), Run()
            assert formulas.agree(formulas.learnt_count(cnf, *options, run), want)
            jobs.append(run.statistics.get("subproblems", 0))
    assert sum(number > 3 for number in jobs) >= 10


@pytest.mark.parametrize("seed", range(40, 50))
def test_the_marginals_of_jobs_add_up(pool, seed):
    cnf = formulas.random_cnf(seed, 9)._replace(shown=None)
    formulas.check_circuit_queries(cnf, *spread_options(cnf, seed, pool))


@given(questions(KINDS), st.integers(1, 3))
def test_the_branches_of_a_plan_add_up(question, slots):
    reduction = absorb(*question).apply(lambda *asked: as_tables(*asked, Settings()))
    problem, query = reduction.problem, reduction.query
    planner = Planner(problem.sizes, problem.scopes(), query, Settings())
    plan = (planner.best and finish(planner.in_jobs(4 * slots, 1 << 30))) or planner.best
    with open_pool(slots, 1 << 30, None) as pool:
        check(*question, reduction.lift(finish(branches.solve(problem, query, Settings(), Run(), plan, pool))))


def test_a_worker_that_comes_late_keeps_to_its_own_memory(pool, monkeypatch):
    cnf, seen, begin = formulas.random_3cnf(0, 36, 3.2), [], Counter.begin
    monkeypatch.setattr(
        Counter, "begin", lambda own, *rest: seen.append(own.settings.memory_bytes) or begin(own, *rest)
    )
    late = pool._replace(slots=lambda: 1, memory_bytes=lambda: 1 << (26 if seen else 30))
    tuning = Tuning(widest=0, slice_steps=100, longest_job=1e-6)
    assert formulas.agree(
        formulas.learnt_count(cnf, Settings(cluster=lambda: late), tuning), formulas.simple_count(cnf)
    )
    assert (seen[0], seen[-1]) == (1 << 30, 1 << 26)


@pytest.mark.parametrize("query", [Query(Task.SUM), Query(Task.MARGINALS, np.array([39], np.int32))])
def test_a_wide_elimination_goes_to_the_cluster(pool, query):
    unequal = np.array([1.0, 2, 2, 1])
    pairs = Tables.of(([a, b], unequal) for a in range(20) for b in range(20, 40))
    given = unchanged(Problem(np.full(40, 2, np.int32), pairs), query)
    contender = Elimination(given, Settings(cluster=lambda: pool))
    want = sum(math.comb(20, k) * (2**k + 2 ** (20 - k)) ** 20 for k in range(21))
    assert float(finish(contender.steps).weight) == pytest.approx(want, rel=1e-12)
    assert contender.run.statistics["subproblems"] >= 12
