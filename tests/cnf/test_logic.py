import itertools
from functools import partial

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from aosolve.cnf.preprocess.pipeline import deepen, preprocess
from aosolve.cnf.preprocess.probing import probe, vivify
from aosolve.cnf.preprocess.resolution import Bounds, eliminate
from aosolve.cnf.preprocess.sweeping import eliminate_defined, show_defined, sweep
from aosolve.core.clauses import Clauses
from aosolve.core.problem import Problem
from aosolve.core.query import Query, Task
from aosolve.core.settings import Settings
from aosolve.core.steps import finish
from aosolve.core.tables import Tables
from aosolve.simplify import projection
from aosolve.simplify.evidence import absorb

from enumeration import check_reduction, enumerate_answer
from strategies import QUERIES, random_subset, seeds

COUNT = Query(Task.COUNT)
STAGES = {
    "probe": partial(probe, work_seconds=1),
    "vivify": partial(vivify, work_seconds=1),
    "eliminate": partial(eliminate, bounds=Bounds(4, 5), work_seconds=1),
    "sweep": partial(sweep, work_seconds=1),
    "sweep cut short": partial(sweep, work_seconds=1e-4),
    "eliminate_defined": partial(eliminate_defined, bounds=Bounds(20, 9), work_seconds=1),
    "show_defined": partial(show_defined, work_seconds=1),
    "preprocess": partial(preprocess, settings=Settings()),
    "deepen": partial(deepen, settings=Settings(), work_seconds=1),
}


def formula(clauses, n=None, weights=()):
    """From clauses of DIMACS literals."""
    sizes = np.full(n or max(abs(x) for clause in clauses for x in clause), 2, np.int32)
    literals = [[(abs(x) - 1, [int(x > 0)]) for x in clause] for clause in clauses]
    return Problem(sizes, Tables.of(weights), Clauses.of(literals, sizes))


def random_formula(seed):
    """Gates of any function, short clauses across them, and weights on some variables."""
    rng = np.random.default_rng(seed)
    n, clauses = rng.integers(4, 9), []
    for output in range(3, n + 1):
        inputs = 1 + rng.permutation(output - 1)[: rng.integers(1, 4)]
        for signs in itertools.product([1, -1], repeat=len(inputs)) if rng.random() < 0.5 else []:
            clauses.append([*(inputs * signs), output * rng.choice([1, -1])])
    for _ in range(rng.integers(1, rng.choice([4, 3 * n]))):
        variables = 1 + rng.permutation(n)[: rng.choice([2, 3, 3, 4])]
        clauses.append(variables * rng.choice([1, -1], len(variables)))
    weights = [([v], rng.choice([0.5, 3.0], 2)) for v in rng.integers(n, size=rng.integers(n))]
    return formula(clauses, n, weights)


@st.composite
def formula_questions(draw):
    problem = random_formula(draw(seeds))
    kind = draw(st.sampled_from(["count", "sum and count", "projected count", "projected sum", "marginals"]))
    return problem, QUERIES[kind](random_subset(problem, draw(seeds)))


def run(stage, problem, query=COUNT):
    reduction = absorb(problem, query)
    return reduction.then(finish(STAGES[stage](reduction.problem, reduction.query)))


@pytest.mark.parametrize("stage", STAGES)
@given(formula_questions())
def test_every_stage_keeps_the_answer(stage, question):
    check_reduction(*question, run(stage, *question))


def test_probing_finds_failed_and_equivalent_literals():
    assert run("probe", formula([[-1, 2], [-1, -2], [3, -4], [4, -5], [5, -3]])).origin.tolist() == [1, 2]


def test_vivifying_removes_implied_clauses_and_literals():
    problem = run("vivify", formula([[-1, 2], [-2, 3], [-1, 3], [4, 5, 6], [-6, 5]])).problem
    assert problem.clauses.var.tolist() in ([0, 1, 1, 2, 3, 4, 5, 4], [0, 1, 1, 2, 4, 3, 5, 4])


def test_a_circuit_without_constraints_vanishes():
    clauses = []
    for out in range(3, 2001):
        a, b = out - 1, out // 2
        clauses += (
            [[-out, a], [-out, -b], [out, -a, b]]
            if out % 2
            else [[out, a, -b], [out, -a, b], [-out, a, b], [-out, -a, -b]]
        )
    reduction = run("preprocess", formula(clauses))
    assert len(reduction.problem.sizes) == 0
    assert reduction.lift(enumerate_answer(reduction.problem, COUNT)).solutions == 4


def test_sweeping_finds_a_backbone_that_propagation_misses():
    problem = formula([[1, 2, 3], [1, 2, -3], [1, -2, 3], [1, -2, -3]])
    assert len(run("probe", problem).origin) == 3
    assert run("sweep", problem).origin.tolist() == [1, 2]


def test_hidden_variables_that_the_projection_defines_are_shown():
    problem = formula([[-3, 1], [-3, 2], [3, -1, -2], [3, 4]])
    assert run("show_defined", problem, Query(Task.COUNT, np.array([0, 1], np.int32))).query.over.tolist() == [0, 1, 2]


@given(seeds, seeds, st.sampled_from(["projected count", "projected sum"]))
def test_projecting_out_keeps_the_answer(seed, subset_seed, kind):
    problem = random_formula(seed)
    query = QUERIES[kind](random_subset(problem, subset_seed))
    reduction = absorb(problem, query).apply(projection.project_out)
    assume(np.prod(reduction.problem.sizes, dtype=float) < 3000)
    check_reduction(problem, query, reduction)


@pytest.mark.parametrize(("limit", "most"), [("SECONDS", 1), ("SECONDS", 1e-4), ("MOST_LEVELS", 4), ("WIDEST", 0)])
def test_hidden_variables_go_unless_a_limit_is_met(monkeypatch, limit, most):
    monkeypatch.setattr(projection, limit, most)
    problem, query = formula([[1, 4], [-4, 2, 5], [-5, 3], [-4, -3]]), Query(Task.COUNT, np.arange(3, dtype=np.int32))
    reduction = absorb(problem, query).apply(projection.project_out)
    assert (reduction.query.over is None) == (most == 1)
    check_reduction(problem, query, reduction)
