import itertools
import math
from collections import Counter
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import aosolve
from aosolve import Weight
from aosolve.ancestral import rejection
from aosolve.auto import portfolio
from aosolve.core.query import Query, Task
from aosolve.core.run import Run
from aosolve.core.settings import Settings
from aosolve.core.steps import Progress, finish
from aosolve.listing.solutions import solutions
from aosolve.simplify.evidence import absorb

import oracle
from strategies import problems, random_belief_problem, random_subset, seeds

COIN = aosolve.belief_network({"c": 2, "d": 2}, [(["c"], [0.25, 0.75]), (["d"], [0.5, 0.5])])
numbers = st.floats(-1e30, 1e30).filter(lambda x: x == 0 or abs(x) > 1e-30) | st.integers(-1000, 1000)


@given(numbers, numbers)
def test_a_weight_computes_as_a_float_does(a, b):
    w = Weight(a)
    assert [w + b, b + w, w - b, b - w, w * b, b * w, -w, abs(w)] == [
        a + b,
        b + a,
        a - b,
        b - a,
        a * b,
        b * a,
        -a,
        abs(a),
    ]
    assert [w < b, w <= b, w == b, w > b, b >= w, w < math.inf] == [a < b, a <= b, a == b, a > b, b >= a, True]
    assert [round(w, 3), round(w), int(w), math.floor(w)] == [round(a, 3), round(a), int(a), math.floor(a)]
    assert not b or (w / b, b / Weight(b)) == (a / b, 1)
    assert float(w**2) == pytest.approx(a**2) and np.float64(b) * w == a * b


def test_a_weight_keeps_its_range_in_arithmetic():
    tiny = Weight.of(Fraction(1, 10**400))
    assert [str(each) for each in (tiny * 2, 1 - tiny, 1 / tiny, sum([tiny, tiny]))] == [
        "2e-400",
        "1",
        "1e+400",
        "2e-400",
    ]
    assert (tiny**0.5).log10 == pytest.approx(-200) and (tiny**-3).log10 == pytest.approx(1200)
    assert tiny * 10**400 == pytest.approx(1) and tiny < Decimal("1e-399") and round(tiny, 3) == 0


@pytest.mark.parametrize("number", [Fraction(1, 10**400), Decimal("1e-400"), "1e-400", 10**400])
def test_a_number_beyond_floats_is_refused(number):
    with pytest.raises(aosolve.InputError, match="for a float"):
        aosolve.markov_network({"x": 2}, [(["x"], [number, 1])])
    with pytest.raises(aosolve.InputError, match="for a float"):
        COIN.pr(likelihood={"c": [number, 1]})


def test_denormal_entries_are_not_taken_for_proportional():
    tables = [
        ("ab", [[1, 1.2], [1e-323, 1e-323]]),
        ("bc", [[1, 2], [3, 1]]),
        ("ad", [[1e-300, 2e-300], [1e300, 3e300]]),
    ]
    model = aosolve.markov_network(dict.fromkeys("abcd", 2), [(list(scope), entries) for scope, entries in tables])
    assert model.mar(over=["c"]).marginals["c"]["0"] == pytest.approx(4 / 7)


def test_a_marginal_too_small_for_a_float_is_a_weight_alone_and_in_a_batch():
    model = aosolve.markov_network({"x": 2, "y": 2}, [(["x"], [1e-200, 1])] * 2)
    for result in [model.mar(), *model.batch("mar", [{"y": 0}] * 20)]:
        assert result.marginals["x"]["0"].log10 == pytest.approx(-400) and result.answer.marginals[0] == 0


def test_samples_differ_from_call_to_call_and_their_seed_repeats_them():
    first, second = COIN.sample(100), COIN.sample(100)
    assert list(first.samples()) != list(second.samples())
    assert list(COIN.sample(100, seed=first.seed).samples()) == list(first.samples())


@pytest.mark.parametrize(
    "ask",
    [
        lambda: COIN.count(algorithm="ao-learn", i_bound=2),
        lambda: COIN.count(algorithm="backtrack", i_bound=0),
        lambda: COIN.count(algorithm="backtrack", space="or"),
        lambda: COIN.count(algorithm="backtrack", backjump=True),
        lambda: COIN.count(algorithm="backtrack", order=[0, 1]),
        lambda: COIN.pr(algorithm="be", i_bound=2),
        lambda: COIN.mpe(algorithm="ao-bb", backjump=True),
        lambda: COIN.mpe(solutions=3),
        lambda: COIN.mar(solutions=True),
        lambda: COIN.mpe(scheduler="tcp://127.0.0.1:1"),
        lambda: COIN.solutions(algorithm="ao-fc"),
        lambda: COIN.info(i_bound=2),
    ],
)
def test_an_option_without_effect_is_refused(ask):
    with pytest.raises(aosolve.InputError, match="no effect"):
        ask()


def test_bounds_follow_the_i_bound_and_are_only_on_sums():
    names = "abcdef"
    pairs = [(list(pair), [[2, 1], [1, 3 + k]]) for k, pair in enumerate(itertools.combinations(names, 2))]
    model = aosolve.markov_network(dict.fromkeys(names, 2), pairs)
    loose, tight = (model.info("pr", bounds=True, i_bound=i)["upper_bound"] for i in (2, 6))
    assert loose > 1.0001 * tight and float(tight) == pytest.approx(float(model.pr().value))
    with pytest.raises(aosolve.InputError, match="not on mar"):
        model.info("mar", bounds=True)


@pytest.mark.parametrize("order", [range(60), range(59, -1, -1), np.random.default_rng(0).permutation(60)])
def test_a_given_order_stays_narrow_beside_a_sum(order):
    names = [f"b{k}" for k in range(60)]
    model = aosolve.markov_network(dict.fromkeys(names, 2)).where(f"sum({', '.join(names)}) == 30")
    assert model.info(order=list(order))["width"] <= 5


def pairs_network(roots):
    """A child for each pair of roots, so the whole is as wide as they are many."""
    both = [[[0.9, 0.1], [0.5, 0.5]], [[0.5, 0.5], [0.2, 0.8]]]
    cpts = [([f"r{a}"], [0.5, 0.5]) for a in range(roots)]
    cpts += [([f"r{a}", f"r{b}", f"c{a}_{b}"], both) for a, b in itertools.combinations(range(roots), 2)]
    return aosolve.belief_network({scope[-1]: 2 for scope, _ in cpts}, cpts)


def test_a_wide_belief_network_with_little_evidence_has_marginals_and_samples():
    model = pairs_network(45)
    marginals = model.mar(observe={"c0_1": 1}).marginals
    assert marginals["c43_44"]["1"] == pytest.approx(0.475)
    assert marginals["r0"]["1"] == pytest.approx(1.3 / 1.9)
    assert marginals["c0_2"]["1"] == pytest.approx((0.6 * 0.3 + 1.3 * 0.65) / 1.9)
    drawn = model.sample(2000, observe={"c0_1": 1}, seed=1).answer.samples
    assert drawn[:, 0].mean() == pytest.approx(1.3 / 1.9, abs=0.04)
    likely = {name: [1, 0.999] for name in model.variables.index if name.startswith("c")}
    assert len(model.sample(10, likelihood=likely, seed=1).answer.samples) == 10


@pytest.mark.parametrize("engine", [rejection.solve, portfolio.solve])
@pytest.mark.parametrize("seed", range(12))
def test_samples_drawn_forwards_follow_the_weights(engine, seed):
    problem, number = random_belief_problem(seed), 20_000
    found, reduction = oracle.solutions(problem), absorb(problem, Query(Task.SAMPLES, samples=number))
    answer = finish(reduction.lifted(engine(reduction.problem, reduction.query, Settings(), Run())))
    drawn, total = Counter(map(tuple, answer.samples.tolist())), sum(found.values())
    assert drawn.keys() <= found.keys()
    assert all(abs(drawn[x] - number * w / total) <= 5 * math.sqrt(number * w / total) + 1 for x, w in found.items())


@given(problems, seeds, st.booleans(), st.sampled_from([1, 3, 20]))
def test_a_search_and_a_sat_solver_list_each_solution_once_between_them(problem, seed, projected, moves):
    over = random_subset(problem, seed) if projected else None
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("aosolve.listing.search.SLICE_MOVES", moves)
        patch.setattr("aosolve.core.budgets.BEFORE_SAT_LISTING", 0)
        patch.setattr("aosolve.listing.solutions.SAT_SHARE", 1000)
        batches = [item for item in solutions(problem, Settings(), over) if not isinstance(item, Progress)]
    kept = range(len(problem.sizes)) if over is None else over
    listed = [tuple(row[v] for v in kept) for batch in batches for row in batch.tolist()]
    assert sorted(listed) == sorted({tuple(x[v] for v in kept) for x in oracle.solutions(problem)})


def test_an_order_may_be_given_by_names():
    model = aosolve.markov_network(dict.fromkeys("abc", 2)).where("a or b", "b or c")
    assert [model.info(order=list(order))["width"] for order in ("acb", "bac")] == [1, 2]
    with pytest.raises(aosolve.InputError, match="c is named 0 times"):
        model.count(order=["a", "b"])
