import random
from fractions import Fraction

import formulas
import numpy as np
import pytest
from formulas import Cnf
from hypothesis import given

from aosolve.auto import blocking
from aosolve.cnf.encoding import encode
from aosolve.core.problem import Problem
from aosolve.core.query import Query, Task
from aosolve.core.run import Run
from aosolve.core.settings import Settings
from aosolve.core.steps import finish
from aosolve.errors import InputError, Stopped
from aosolve.learn.blocking import Found, enumerate_into
from aosolve.learn.counter import Counter
from aosolve.learn.engine import solve
from aosolve.learn.formula import WeightedFormula
from aosolve.learn.tuning import Tuning
from aosolve.simplify.evidence import absorb

import oracle
from strategies import QUERIES, questions, seeds


def pigeons(number, holes):
    var = np.arange(1, number * holes + 1).reshape(number, holes).tolist()
    apart = [[-a[h], -b[h]] for k, a in enumerate(var) for b in var[:k] for h in range(holes)]
    single = [[-a, -b] for row in var for k, a in enumerate(row) for b in row[:k]]
    return Cnf(number * holes, var + apart + single, {}, None)


@given(questions(tuple(kind for kind in QUERIES if kind != "mmap")), seeds)
def test_encoded_problems_agree_with_brute_force(question, seed):
    reduction = absorb(*question).apply(encode)
    tuning = Tuning(widest=seed % 2 * 13, growth=seed % 3 * 4 - 2)
    answer = finish(solve(reduction.problem, reduction.query, Settings(seed=seed), Run(), tuning))
    oracle.check(*question, reduction.lift(answer))


@pytest.mark.parametrize("seed", [*range(37), 44, 55, 65])
def test_random_settings_agree_with_a_simple_counter(seed):
    cnf = formulas.random_cnf(seed, 10)
    want = formulas.simple_count(cnf)
    for draw in range(10):
        assert formulas.agree(formulas.learnt_count(cnf, *formulas.random_options(cnf, 10 * seed + draw)), want)


@pytest.mark.parametrize("seed", range(40, 65))
def test_circuits_agree_with_a_simple_counter(seed):
    cnf = formulas.random_cnf(seed, 9)._replace(shown=None)
    formulas.check_circuit_queries(cnf, *formulas.random_options(cnf, seed))


def test_a_full_circuit_is_collected_or_refused():
    weights = {v * sign: 3.0 + 2 * sign for v in range(1, 49) for sign in (1, -1)}
    problem, tuning = formulas.problem_of(pigeons(6, 8)._replace(weights=weights)), Tuning(gates=3000)
    best = finish(solve(problem, Query(Task.MAXIMUM), Settings(), Run(), tuning))
    assert oracle.weight(problem, best.assignment.tolist()) == float(best.weight) == 5**6
    with pytest.raises(Stopped, match="keeping what"):
        finish(solve(problem, Query(Task.MARGINALS), Settings(), Run(), tuning))


@pytest.mark.parametrize(("number", "holes", "count"), [(7, 6, 0), (7, 7, 5040), (5, 9, 15120)])
def test_pigeons(number, holes, count):
    assert formulas.learnt_count(pigeons(number, holes), Settings(), Tuning(nogoods=20)) == (count, count)


def test_counts_are_exact_and_weights_do_not_underflow():
    n = 3000
    chain = Cnf(
        n, [[v, v + 1] for v in range(1, n)], {s * v: 2.0**-900 for v in range(1, n + 1) for s in (1, -1)}, None
    )
    a, b = 1, 2
    for _ in range(n):
        a, b = b, a + b
    assert formulas.agree(formulas.learnt_count(chain, Settings(), Tuning()), (Fraction(a, 2 ** (900 * n)), a))


@pytest.mark.parametrize("shown", [None, list(range(1, 40))])
def test_narrow_components_go_to_elimination(shown):
    rng = random.Random(0)
    clauses = [[rng.choice([v, -v]) for v in rng.sample(range(1, 46), 3)] for _ in range(50)]
    cnf, searched, mixed = Cnf(45, clauses, {1: 0.3, -1: 2.0}, shown), Run(), Run()
    want = formulas.learnt_count(cnf, Settings(), Tuning(widest=0, handover_steps=1 << 40), searched)
    got = formulas.learnt_count(cnf, Settings(), Tuning(widest=0, handover_steps=20_000, slice_steps=1000), mixed)
    assert formulas.agree(got, want)
    assert mixed.statistics["nodes"] < searched.statistics["nodes"] / 2


def test_progress_rises_towards_one():
    problem, seen = formulas.problem_of(pigeons(7, 10)), []
    finish(solve(problem, Query(Task.COUNT), Settings(), Run(), Tuning(slice_steps=2000)), seen.append)
    done = [progress.done for progress in seen if progress.done is not None][:-1]
    assert all(0 <= share <= 1 for share in done)
    assert done[0] < 0.1 < 0.7 < done[-1]


def test_too_little_memory_is_refused():
    with pytest.raises(Stopped, match="ao-learn needs"):
        formulas.learnt_count(pigeons(7, 7), Settings(memory_bytes=20_000), Tuning())


def test_mmap_is_refused():
    with pytest.raises(InputError, match="ao-learn"):
        finish(solve(Problem(np.full(2, 2, np.int32)), Query(Task.MAXIMUM, np.zeros(1, np.int32)), Settings(), Run()))


@given(questions(("sum", "count", "projected sum", "projected count")))
def test_blocking_agrees_with_brute_force(question):
    reduction = absorb(*question).apply(encode)
    oracle.check(
        *question, reduction.lift(finish(blocking.solve(reduction.problem, reduction.query, Settings(), Run())))
    )


@pytest.mark.parametrize("shown", [None, list(range(1, 28))])
def test_blocking_clauses_outlast_the_nogoods(shown):
    problem = formulas.problem_of(pigeons(5, 9)._replace(shown=None))
    query = Query(Task.COUNT, shown and np.array(shown, np.int32) - 1)
    answer = finish(blocking.solve(problem, query, Settings(memory_bytes=1 << 25), Run()))
    assert answer.solutions == (9 * 8 * 7 if shown else 15120)


@given(seeds)
def test_blocking_in_cubes_of_any_size_agrees_with_a_simple_counter(seed):
    cnf = formulas.random_cnf(seed, 3)
    cnf = cnf._replace(shown=sorted(formulas.variables_of(cnf.clauses))[: seed % 11], weights={})
    formula = WeightedFormula.of(formulas.problem_of(cnf), Query(Task.COUNT, np.array(cnf.shown, np.int32) - 1))
    found = Found()
    if not formula.contradictory():
        finish(enumerate_into(found, formula, Settings(), most=1 + seed % 7))
    assert found.solutions == formulas.simple_count(cnf)[1]


@pytest.mark.parametrize("seed", range(12))
def test_small_components_of_any_width_agree_with_a_simple_counter(seed):
    cnf = formulas.random_3cnf(seed, 22)
    want = formulas.simple_count(cnf)
    for widest in (2, 4, 8, 13, 16):
        assert formulas.agree(
            formulas.learnt_count(cnf, Settings(), Tuning(widest=widest, growth=seed % 4 * 8 - 2)), want
        )


def test_a_small_component_with_more_solutions_than_a_float_holds_is_counted_exactly():
    cnf = Cnf(62, [list(range(v, v + 7)) for v in range(1, 57, 5)], {}, None)
    assert formulas.learnt_count(cnf, Settings(), Tuning())[1] == formulas.simple_count(cnf)[1] > 2**60


@pytest.mark.parametrize("seed", range(6))
def test_threads_share_a_search_and_take_the_same_course_every_time(seed, monkeypatch):
    cnf, taken, take = formulas.random_3cnf(seed, 36, 3.2 + seed / 5), [], Counter.give_branch
    monkeypatch.setattr(Counter, "give_branch", lambda giver: taken.append(giver) or take(giver))
    monkeypatch.setattr("aosolve.learn.counter.TENTATIVE_SLICES", 0.5)  # so that branches without solutions go too
    tuning = Tuning(widest=0, slice_steps=200, before_sharing=0, shortest_round=1e-7, longest_round=1e-5)
    runs = Run(), Run()
    once, again = (formulas.learnt_count(cnf, Settings(threads=3), tuning, run) for run in runs)
    assert taken and once == again and runs[0].statistics == runs[1].statistics
    assert formulas.agree(once, formulas.simple_count(cnf))


@pytest.mark.parametrize(("ratio", "has_solutions"), [(3.2, True), (6.0, False)])
def test_a_decision_that_a_backjump_may_undo_is_not_given_away_early(ratio, has_solutions, monkeypatch):
    cnf, taken, take = formulas.random_3cnf(0, 36, ratio), [], Counter.give_branch
    monkeypatch.setattr(Counter, "give_branch", lambda giver: taken.append(giver) or take(giver))
    monkeypatch.setattr("aosolve.learn.counter.TENTATIVE_SLICES", 1 << 30)
    tuning = Tuning(widest=0, slice_steps=20, before_sharing=0, shortest_round=1e-7, longest_round=1e-5)
    assert formulas.agree(formulas.learnt_count(cnf, Settings(threads=2), tuning), formulas.simple_count(cnf))
    assert bool(taken) == has_solutions


def test_threads_count_each_disjoint_part_once():
    part = formulas.random_3cnf(0, 40, 3.2)._replace(weights={})
    shifted = [[k + (40 if k > 0 else -40) for k in clause] for clause in part.clauses]
    both = part._replace(variables=80, clauses=part.clauses + shifted)
    tuning = Tuning(widest=0, slice_steps=200, before_sharing=0, shortest_round=1e-7, longest_round=1e-5, least_part=30)
    runs = Run(), Run()
    one, two = (formulas.learnt_count(cnf, Settings(threads=4), tuning, run) for cnf, run in zip((part, both), runs))
    assert two[1] == one[1] ** 2 == formulas.simple_count(part)[1] ** 2 > 0
    assert runs[1].statistics["nodes"] == 2 * runs[0].statistics["nodes"]


def test_one_counter_starts_again_where_several_run_out_of_memory(monkeypatch):
    cnf, tried = formulas.random_3cnf(0, 36, 3.2), []

    def too_large(_):
        tried.append(True)
        raise MemoryError

    monkeypatch.setattr(Counter, "another", too_large)
    tuning = Tuning(widest=0, slice_steps=200, before_sharing=0, shortest_round=1e-7, longest_round=1e-5)
    assert formulas.agree(formulas.learnt_count(cnf, Settings(threads=3), tuning), formulas.simple_count(cnf))
    assert tried


def test_blocking_gives_up_on_many_solutions():
    with pytest.raises(Stopped, match="too many"):
        finish(blocking.solve(formulas.problem_of(pigeons(9, 16)), Query(Task.COUNT), Settings(), Run()))
