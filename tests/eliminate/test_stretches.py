import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aosolve.core.problem import Problem
from aosolve.core.query import Query, Task
from aosolve.core.run import Run
from aosolve.core.settings import Settings
from aosolve.core.steps import finish
from aosolve.core.tables import Tables
from aosolve.eliminate.engine import solve
from aosolve.plan.contraction import Plan
from aosolve.plan.planner import find_plan
from aosolve.plan.stretches import cut_at
from aosolve.plan.tree import CONDITIONED, TensorNetwork, survey
from aosolve.simplify.evidence import absorb
from aosolve.simplify.tabulate import tabulate

from oracle import check, solutions
from strategies import questions, seeds

KINDS = ["sum", "sum and count", "count", "marginals", "some marginals", "mpe", "samples"]


def answer_in_random_stretches(problem, query, seed):
    """Any tree, cut anywhere, with any variables conditioned in each stretch."""
    rng = np.random.default_rng(seed)
    problem = problem._replace(tables=problem.tables.join(Tables.of([([], np.ones(1))] * 2)))
    network, m = TensorNetwork.of(problem.sizes, problem.scopes(), query), problem.tables.number
    roots, child = list(range(m)), []
    while len(roots) > 1:
        child += [roots.pop(rng.integers(len(roots))) for _ in range(2)]
        roots.append(m + len(child) // 2 - 1)
    tree = survey(network, np.array(child, np.int32), 0)
    cuts = tree.sequence[np.append(rng.random(m - 2) < 0.4, True)]
    stretches = []
    for stretch in cut_at(network, tree, cuts):
        role = np.where(rng.random(len(stretch.variables)) < 0.3, CONDITIONED, 0).astype(np.uint8)
        stretches.append(stretch._replace(network=stretch.network._replace(role=role)))
    plan = Plan(*np.empty((3, 0), np.int32), 1, 0, 0, tuple(stretches))
    return finish(solve(problem, query, Settings(), Run(), plan))


@pytest.mark.parametrize("kind", KINDS)
@given(data=st.data(), seed=seeds)
def test_any_stretches_agree_with_brute_force(kind, data, seed):
    problem, query = data.draw(questions([kind]))
    reduction = absorb(problem, query)
    check(
        problem, query, reduction.lift(answer_in_random_stretches(tabulate(reduction.problem), reduction.query, seed))
    )


def ring(seed, spread):
    rng, sizes = np.random.default_rng(seed), np.array([2, 3, 2, 2, 3, 2], np.int32)
    scopes = [[v, (v + 1) % 5] for v in range(5)] * 2
    return Problem(sizes, Tables.of((s, 10 ** rng.uniform(-spread, spread, sizes[s])) for s in scopes))


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("task", [Task.SUM, Task.MARGINALS, Task.MAXIMUM])
def test_a_message_may_span_more_than_floats_do(task, seed):
    problem = ring(seed, 290)
    check(problem, Query(task), answer_in_random_stretches(problem, Query(task), seed))


@pytest.mark.parametrize("seed", range(4))
def test_samples_follow_the_weights(seed):
    problem, number = ring(seed, 0.3), 100_000
    drawn = answer_in_random_stretches(problem, Query(Task.SAMPLES, samples=number), seed).samples
    weights = np.array([float(weight) for weight in solutions(problem).values()])
    expected = number * weights / weights.sum()
    observed = np.bincount(np.ravel_multi_index(drawn.T, problem.sizes), minlength=len(weights))
    assert ((observed - expected) ** 2 / expected).sum() < len(weights) + 5 * math.sqrt(2 * len(weights))


def beads(number, size, entries):
    """Cliques in a row, each of which shares two variables with the next."""
    pairs = [(k * (size - 2) + u, k * (size - 2) + v) for k in range(number) for v in range(size) for u in range(v)]
    return Problem(np.full(number * (size - 2) + 2, 2, np.int32), Tables.of((pair, entries()) for pair in pairs))


def planned_answer(problem, query, memory_bytes, threads=1):
    settings, run = Settings(memory_bytes=memory_bytes, threads=threads), Run()
    plan = finish(find_plan(problem.sizes, problem.scopes(), query, settings, 0.05))
    assert plan.peak_bytes <= memory_bytes
    return finish(solve(problem, query, settings, run, plan)), run.statistics.get("branches", 0)


@pytest.mark.parametrize("task", [Task.SUM, Task.MARGINALS, Task.MAXIMUM])
def test_wide_stretches_cost_their_sum(task):
    rng = np.random.default_rng(0)
    problem = beads(12, 19, lambda: rng.uniform(0.5, 1.5, 4))
    (free, _), (tight, branches) = (planned_answer(problem, Query(task), size, 2) for size in (1 << 30, 1 << 18))
    assert 12 <= branches < 12 * 200
    assert tight.weight.log10 == pytest.approx(free.weight.log10, abs=1e-9)
    assert np.array_equal(tight.assignment, free.assignment)
    assert task is not Task.MARGINALS or tight.marginals == pytest.approx(free.marginals)


def test_a_maximum_or_a_projection_over_no_variable_keeps_its_meaning_in_tight_memory():
    rng, nothing = np.random.default_rng(0), np.empty(0, np.int32)
    problem = beads(2, 17, lambda: rng.uniform(0.5, 1.5, 4))
    total = planned_answer(problem, Query(Task.SUM), 1 << 30)[0].weight
    best = planned_answer(problem, Query(Task.MAXIMUM, nothing), 1 << 17)[0].weight
    assert best.log10 == pytest.approx(total.log10, abs=1e-9)
    assert planned_answer(problem, Query(Task.COUNT, nothing), 1 << 17)[0].solutions == 1
    assert float(planned_answer(problem, Query(Task.SUM, nothing), 1 << 17)[0].weight) == 1


def test_a_count_in_stretches_is_exact():
    rng = np.random.default_rng(0)
    problem = beads(8, 18, lambda: np.array([1, 1, 1, rng.random() < 0.95], float))
    (free, _), (tight, branches) = (planned_answer(problem, Query(Task.COUNT), size) for size in (1 << 30, 1 << 17))
    assert branches and tight.solutions == free.solutions > 2**80
