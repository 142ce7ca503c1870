import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import aosolve
from aosolve.auto import algorithms
from aosolve.core import budgets, costs
from aosolve.core.query import Query, Task
from aosolve.core.run import Run
from aosolve.core.settings import Settings
from aosolve.core.steps import finish
from aosolve.errors import InputError
from aosolve.experiments.generators import generate, parse_recipe
from aosolve.optimise import branch_and_bound, deepening, dynamic, engine, peeling, turns
from aosolve.simplify.evidence import absorb

import oracle
from strategies import questions, seeds

FIRST_TURNS = {
    "dynamic": (math.inf, math.inf),
    "rounds": (-1e9, math.inf),
    "local": (0.0, -0.01),
}


def peel_only_the_isolated(peel):
    """So that a problem small enough for brute force reaches the searches."""

    def limited(state, *scratch):
        in_table = np.isin(
            np.arange(len(state.sizes)), state.tables.scope[: state.tables.scope_start[state.used.tables]]
        )
        state.is_peeled[:] = in_table
        peel(state, *scratch)
        state.is_peeled[in_table] = 0

    return limited


def solve(problem, query, first="dynamic", most_entries=256, peels=True, watch=lambda _: None, **options):
    reduction = absorb(problem, query)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(branch_and_bound, "FIRST_ENTRIES", most_entries)
        patch.setattr(branch_and_bound, "MOST_ENTRIES", most_entries)
        patch.setattr(budgets, "BETWEEN_REPORTS", 0.0)
        if first in FIRST_TURNS and query.over is None:
            patch.setattr(budgets, "BEFORE_ROUNDS", FIRST_TURNS[first][0])
            patch.setattr(budgets, "BEFORE_LOCAL_SEARCH", FIRST_TURNS[first][1])
        if not peels:
            patch.setattr(peeling, "_peel", peel_only_the_isolated(peeling._peel))
        method = "and-or" if first == "and-or" else "all"
        steps = engine.solve(reduction.problem, reduction.query, Settings(**options), Run(), method)
        return finish(reduction.lifted(steps), watch)


def check_on_the_way(problem, query, answer, seen):
    for best in (step.unproved for step in seen if step.unproved):
        assert best.lower.log10 <= answer.weight.log10 + 1e-12 and answer.weight <= best.upper
        if best.lower and query.over is None:
            assert oracle.same_weight(best.lower, oracle.weight(problem, best.found.assignment.tolist()))


@settings(max_examples=300)
@given(
    questions(["mpe", "mmap"]),
    st.sampled_from([*FIRST_TURNS, "and-or"]),
    st.sampled_from([1, 4, 256]),
    st.booleans(),
    st.sampled_from([None, 0, 2]),
)
def test_agrees_with_brute_force_and_brackets_the_answer_on_the_way(question, first, most_entries, peels, i_bound):
    seen = []
    answer = solve(*question, first, most_entries, peels, seen.append, i_bound=i_bound)
    oracle.check(*question, answer)
    check_on_the_way(*question, answer, seen)


@pytest.mark.parametrize(
    "recipe", ["N=30,K=2,R=3,P=3,C=15,S=3,t=75", "N=16,K=4,R=2,P=2,C=12,S=3,t=40", "n=40,f=4,d=0.6,c=25,e=2"]
)
@settings(max_examples=25)
@given(seed=seeds, first=st.sampled_from([*FIRST_TURNS, "and-or"]), step=st.sampled_from([1, 1, 2]))
def test_agrees_with_elimination_where_it_must_branch(recipe, seed, first, step):
    problem, seen = generate(parse_recipe(recipe), seed).problem, []
    query = Query(Task.MAXIMUM, None if step == 1 else np.arange(0, 12, step, dtype=np.int32))
    answer = solve(problem, query, first, 8, seed % 2 == 0, seen.append, space=["and-or", "or"][seed % 4 == 0])
    want = finish(algorithms.solve("elim-cpe", problem, query, Settings(), Run()))
    assert answer.weight.log10 == pytest.approx(want.weight.log10, abs=1e-9)
    check_on_the_way(problem, query, answer, seen)


def in_small_lanes(problem, query, first, threads):
    """The answer, the work of each lane, and the number of branches that changed hands."""
    seen, given_away, give = [], [], dynamic.DynamicSearch.give_branch
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(dynamic, "SLICE_VISITS", 1)
        patch.setattr(dynamic.DynamicSearch, "give_branch", lambda self: given_away.append(1) or give(self))
        patch.setattr(deepening, "WORK_A_COPY", 0)
        patch.setattr(turns, "AGE_A_ROUND", 1)
        patch.setattr(budgets, "OPTIMISING_ROUND", 4 * costs.SoftConsistency.CALL)
        patch.setattr(budgets, "LANE", costs.SoftConsistency.CALL / 2)
        patch.setattr(budgets, "THREAD", 0.0)
        answer = solve(problem, query, first, 4, False, seen.append, threads=threads)
    return answer, [step.work for step in seen], len(given_away)


@given(questions(["mpe", "mmap"]), st.sampled_from(["dynamic", "all"]))
def test_lanes_that_share_a_search_agree_with_brute_force(question, first):
    oracle.check(*question, in_small_lanes(*question, first, 2)[0])


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("first", ["dynamic", "local"])
def test_threads_change_neither_the_course_nor_the_choice_among_ties(seed, first):
    rng, names = np.random.default_rng(seed), [f"x{v}" for v in range(8)]
    factors = [(pair, 1 + rng.integers(1, 4) * (1 - np.eye(3))) for pair in itertools.combinations(names, 2)]
    problem, query = aosolve.markov_network(dict.fromkeys(names, 3), factors).network.problem, Query(Task.MAXIMUM)
    (one, *course), (several, *same) = (in_small_lanes(problem, query, first, threads) for threads in (1, 3))
    assert course == same and course[1] > 3
    assert one.assignment.tolist() == several.assignment.tolist()
    oracle.check(problem, query, several)


def test_other_queries_are_refused():
    with pytest.raises(InputError, match="best assignment"):
        solve(generate(parse_recipe("N=3,K=2,R=1,P=1"), 0).problem, Query(Task.SUM))


def complete_graph(seed):
    rng, names = np.random.default_rng(seed), [f"x{v}" for v in range(14)]
    factors = [(pair, rng.random((2, 2))) for pair in itertools.combinations(names, 2)]
    return aosolve.markov_network(dict.fromkeys(names, 2), factors)


def test_there_is_a_bound_before_the_first_turn():
    model = complete_graph(0)
    assert engine.Optimiser(model.network.problem, None, Settings(), Run()).best().upper >= model.mpe().value


def test_a_proved_assignment_is_not_reported_as_merely_close(monkeypatch):
    monkeypatch.setattr(budgets, "BETWEEN_REPORTS", 0.0)
    assert {complete_graph(seed).mpe(algorithm="ao-bb", tolerance=1e-6).status for seed in range(5)} == {"solved"}
