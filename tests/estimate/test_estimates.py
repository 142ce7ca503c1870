import itertools
import math
import random
from fractions import Fraction

import numpy as np
import pytest
from formulas import Cnf, problem_of
from hypothesis import given, settings
from hypothesis import strategies as st

from aosolve.auto import algorithms
from aosolve.cnf.encoding import encode
from aosolve.core import budgets
from aosolve.core.query import Answer, Query, Task
from aosolve.core.run import Run
from aosolve.core.settings import Settings
from aosolve.core.steps import finish, within
from aosolve.core.unproved import Estimate, Unproved, combined
from aosolve.estimate import backtracking, bounds, tables
from aosolve.estimate.pool import Pool
from aosolve.estimate.strata import Sampler
from aosolve.experiments.generators import generate, parse_recipe
from aosolve.learn import counter, engine
from aosolve.learn.formula import WeightedFormula
from aosolve.learn.tuning import Tuning
from aosolve.numbers import powers
from aosolve.numbers.weight import Weight
from aosolve.simplify.evidence import absorb

import oracle
from strategies import problems, questions, seeds

MIXED, SMOOTH = "N=24,K=2,R=3,P=3,C=10,S=3,t=80", "N=16,K=3,R=2,P=3,C=4,S=2,t=90"


def exact(weight):
    return Fraction(*weight.as_integer_ratio())


def eliminated(problem, query):
    return finish(algorithms.solve("elim-cpe", problem, query, Settings(), Run()))


def reports(steps, seconds):
    seen = []
    finish(within(steps, seconds), seen.append)
    return [step.unproved for step in seen if step.unproved]


def from_tables(problem, query, most_entries, seconds, seed=0):
    """With mini-buckets so small that even a tiny problem is split."""
    reduction = absorb(problem, query)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tables, "MOST_ENTRIES", most_entries)
        patch.setattr(budgets, "FIRST_ESTIMATE", seconds / 3)
        steps = tables.solve(reduction.problem, reduction.query, Settings(seed=seed << 40), Run())
        return reports(reduction.relaying(steps), seconds)


def from_formula(problem, query, seed=0):
    formula = absorb(problem, query).apply(encode)
    return formula, backtracking.solve(formula.problem, formula.query, Settings(seed=seed << 40), Run())


@given(st.floats(-999, 999), st.floats(1e-300, 1e300))
def test_powers_and_logarithms_are_accurate(x, y):
    assert powers.exp2(x) == pytest.approx(2**x, rel=1e-15, abs=0)
    assert powers.log2(y) == pytest.approx(math.log2(y), rel=1e-15, abs=1e-15)


@given(problems, st.sampled_from([Task.SUM, Task.COUNT, Task.MARGINALS]), st.sampled_from([1, 4, 16]))
def test_no_bound_from_tables_is_ever_wrong(problem, task, most_entries):
    found = oracle.solutions(problem)
    total = len(found) if task is Task.COUNT else sum(found.values())
    seen = [each.widened() for each in from_tables(problem, Query(task), most_entries, 0.002)]
    assert seen and all(exact(each.lower) <= total <= exact(each.upper) for each in seen)
    assert total or not any(each.estimate for each in seen)


@settings(max_examples=40)
@given(problems, st.sampled_from([Task.SUM, Task.COUNT]), st.sampled_from([None, 1, 2]))
def test_bounds_bracket_the_total_and_meet_when_nothing_is_split(problem, task, i_bound):
    found = oracle.solutions(problem)
    total = len(found) if task is Task.COUNT else sum(found.values())
    lower, upper, *_ = finish(bounds.bounds(problem, Query(task), Settings(i_bound=i_bound)))
    assert exact(lower) <= total <= exact(upper)
    assert bool(lower) == bool(upper) == bool(total)
    assert i_bound or exact(upper) - exact(lower) <= Fraction(total) / 10**7


@pytest.mark.parametrize("recipe", [MIXED, SMOOTH])
def test_intervals_from_tables_hold_nine_times_in_ten(recipe):
    held = []
    for seed in range(40):
        problem = generate(parse_recipe(recipe), seed).problem
        truth, last = eliminated(problem, Query(Task.SUM)).weight, from_tables(problem, Query(Task.SUM), 8, 0.02, seed)
        assert last[-1].widened().lower <= truth <= last[-1].widened().upper
        held += [last[-1].interval[0] <= truth <= last[-1].interval[1]] if last[-1].interval else []
    assert len(held) >= 30 and sum(held) >= 0.9 * len(held)


@pytest.mark.parametrize("method", ["tables", "formula"])
@pytest.mark.parametrize("seed", range(3))
def test_marginals_and_samples_come_close(method, seed):
    problem = generate(parse_recipe(MIXED), seed).problem

    def last(query):
        if method == "tables":
            return from_tables(problem, query, 8, 0.05)[-1]
        formula, steps = from_formula(problem, query)
        return reports(formula.relaying(steps), 0.15)[-1]

    truth, found = eliminated(problem, Query(Task.MARGINALS)).marginals, last(Query(Task.MARGINALS))
    errors = abs(found.found.marginals - truth)
    assert errors.max() < (found.marginal_error or 1) and errors.mean() < (0.01 if method == "tables" else 0.05)
    samples = last(Query(Task.SAMPLES, samples=2000)).found.samples
    assert abs(samples.mean(axis=0) - truth[1::2]).mean() < (0.02 if method == "tables" else 0.06)
    assert all(oracle.weight(problem, row) for row in samples[:50].tolist())


@settings(max_examples=200)
@given(questions(["sum", "count", "projected sum", "projected count"]))
def test_sampling_with_a_solver_ends_with_the_exact_answer(question):
    (formula, steps), seen = from_formula(*question), []
    answer = finish(formula.lifted(steps), seen.append)
    oracle.check(*question, answer)
    total = Weight.of(answer.solutions) if answer.weight is None else answer.weight
    assert all(step.unproved.widened().lower <= total for step in seen if step.unproved)


@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize("query", [Query(Task.COUNT), Query(Task.COUNT, np.arange(0, 24, 2, dtype=np.int32))])
def test_thinned_runs_are_unbiased(width, query):
    problem = generate(parse_recipe("N=24,K=2,C=40,S=3,t=85"), 1).problem
    formula = absorb(problem, query).apply(encode)
    sampler = Sampler(WeightedFormula.of(formula.problem, formula.query), Settings())
    runs = np.array([2 ** finish(sampler.run(width)) for _ in range(1500)])
    truth = eliminated(problem, query).solutions / formula.lift(Answer(solutions=1)).solutions
    assert runs.std() > 0 and abs(runs.mean() - truth) < 4 * runs.std() / math.sqrt(len(runs))


def test_the_solver_survives_forgetting_its_nogoods():
    rng = random.Random(2)
    clauses = [[v * rng.choice([-1, 1]) for v in rng.sample(range(1, 111), 3)] for _ in range(475)]
    problem = problem_of(Cnf(110, clauses, {}, None))
    formula, run = absorb(problem, Query(Task.COUNT, np.arange(12, dtype=np.int32))).apply(encode), Run()
    answer = finish(backtracking.solve(formula.problem, formula.query, Settings(memory_bytes=1 << 21), run))
    assert run.statistics["nogoods"] > 300
    assert answer.solutions == finish(engine.solve(formula.problem, formula.query, Settings(), Run())).solutions


@given(seeds, st.sampled_from([None, np.arange(12, dtype=np.int32)]), st.sampled_from([Task.SUM, Task.COUNT]))
@settings(max_examples=25)
def test_the_finished_part_of_a_count_is_a_lower_bound(seed, over, task):
    formula, seen = absorb(generate(parse_recipe(MIXED), seed).problem, Query(task, over)).apply(encode), []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(counter, "SLICES_A_BOUND", 1)
        steps = engine.solve(formula.problem, formula.query, Settings(), Run(), Tuning(widest=0, slice_steps=300))
        answer = finish(steps, seen.append)
    total = Weight.of(answer.solutions) if answer.weight is None else answer.weight
    assert all(step.unproved.widened().lower <= total for step in seen if step.unproved)


def test_a_pool_gives_no_interval_from_few_or_lopsided_runs():
    def pooled(*log2):
        pool = Pool("", 1000)
        for each in log2:
            pool.add(each)
        return pool.estimate()

    assert pooled(*[-math.inf] * 20) is None
    assert pooled(3, 3.1, 2.9).error is None and pooled(*[0] * 20, 10).error is None
    steady = pooled(*itertools.islice(itertools.cycle([5000, 5001]), 100))
    assert steady.value.log10 == pytest.approx(5000 * math.log10(2) + math.log10(1.5))
    assert 1.96 / 30 < steady.error < 1.3 * 1.96 / 30


def test_a_sure_estimate_gives_way_when_it_is_refuted():
    sure, higher = (Unproved(estimate=Estimate(Weight(x), error, "")) for x, error in ((1, 0.01), (10, None)))
    assert combined([sure, higher]).value == 1
    assert combined([sure, higher.scaled(Weight(10))]).value == 100
    assert combined([sure, higher, Unproved(Weight(2))]).value == 10
    assert combined([sure, Unproved(Weight(2))]).interval is None
