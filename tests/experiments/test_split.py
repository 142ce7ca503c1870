from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aosolve.api.model import Model
from aosolve.core.problem import Problem
from aosolve.core.query import Query, Task
from aosolve.core.run import Run
from aosolve.core.settings import Settings
from aosolve.core.steps import Progress, finish
from aosolve.core.tables import Tables
from aosolve.experiments.generators import generate, parse_recipe
from aosolve.parallel import split
from aosolve.search.engine import solve as search
from aosolve.simplify.evidence import absorb

from enumeration import enumerate_answer
from oracle import check
from strategies import questions


def listing(problem, query, settings, run):
    yield Progress(0)
    return enumerate_answer(problem, query)


@given(
    questions(["sum", "sum and count", "count", "projected sum", "projected count", "marginals"]),
    st.integers(2, 5),
    st.booleans(),
)
def test_the_parts_add_up(question, threads, cached):
    problem, query = question
    reduction = absorb(problem, query)
    engine = listing if query.is_projected else partial(search, look_ahead="fc")
    settings = Settings(threads=threads, i_bound=None if cached else 0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("aosolve.core.budgets.BEFORE_SPLITTING", 0)
        patch.setattr(split, "LEAST_GAIN", 0)
        answer = finish(split.solve(engine, reduction.problem, reduction.query, settings, Run(), static_order=True))
    check(problem, query, reduction.lift(answer))


def test_linear_space_search_splits_with_little_repetition(monkeypatch):
    monkeypatch.setattr("aosolve.core.budgets.BEFORE_SPLITTING", 0)
    model = Model(generate(parse_recipe("N=30,K=2,R=2,P=2,C=20,S=3,t=90"), 1))
    plain, parts = (model.cpe(algorithm="ao-fc", i_bound=0, threads=threads) for threads in (1, 2))
    assert (parts.solutions, parts.log10) == (plain.solutions, pytest.approx(plain.log10))
    assert parts.statistics["subproblems"] >= 16 and parts.statistics["nodes"] < 1.2 * plain.statistics["nodes"]


def test_a_cached_chain_is_left_whole(monkeypatch):
    monkeypatch.setattr("aosolve.core.budgets.BEFORE_SPLITTING", 0)
    chain = Problem(np.full(500, 2, np.int32), Tables.of(([v, v + 1], np.array([1, 1, 1, 0])) for v in range(499)))
    run = Run()
    answer = finish(split.solve(partial(search, look_ahead="c"), chain, Query(Task.COUNT), Settings(threads=4), run))
    assert "subproblems" not in run.statistics and answer.solutions > 1e104


def test_a_time_limit_stops_every_thread(monkeypatch):
    monkeypatch.setattr("aosolve.core.budgets.BEFORE_SPLITTING", 0)
    model = Model(generate(parse_recipe("N=200,K=3,C=120,S=3,t=95"), 0))
    result = model.count(algorithm="ao-c", i_bound=0, threads=2, time_limit=0.5)
    assert (result.status, result.solutions) == ("time_limit", None)
