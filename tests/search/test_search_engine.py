import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aosolve.engine import Progress, Run, Settings, finish
from aosolve.search import tuned
from aosolve.search.engine import solve
from aosolve.search.solutions import solutions
from aosolve.simplify.evidence import absorb

import oracle
from strategies import problems, questions, seeds

LOOK_AHEADS = ["c", "fc", "rfc", "mac", "sat"]


def answer(problem, query, look_ahead="fc", run=None, **options):
    reduction = absorb(problem, query)
    steps = solve(reduction.problem, reduction.query, Settings(**options), run or Run(), look_ahead)
    return reduction.lift(finish(steps))


options = st.fixed_dictionaries(
    {
        "i_bound": st.sampled_from([None, 0, 1, 2, 100]),
        "space": st.sampled_from(["and-or", "or"]),
        "order": st.sampled_from(["minfill", "mindegree"]),
        "backjump": st.booleans(),
        "seed": st.integers(0, 3),
    }
)


@pytest.mark.parametrize("look_ahead", LOOK_AHEADS)
@settings(max_examples=150)
@given(questions(), options)
def test_every_query_and_setting_agrees_with_brute_force(look_ahead, question, options):
    problem, query = question
    oracle.check(problem, query, answer(problem, query, look_ahead, **options))


@given(questions(), seeds)
def test_reshaped_trees_agree_with_brute_force(question, seed):
    problem, query = question
    reduction = absorb(problem, query)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tuned, "SECONDS_PER_COST", 1.0)
        patch.setattr(tuned, "MOST_SECONDS", 0.002)
        steps = tuned.solve(reduction.problem, reduction.query, Settings(seed=seed), Run())
        oracle.check(problem, query, finish(reduction.lifted(steps)))


@given(problems, seeds)
def test_solutions_are_listed_once_each(problem, seed):
    batches = solutions(problem, Settings(seed=seed))
    listed = [tuple(row) for batch in batches if not isinstance(batch, Progress) for row in batch.tolist()]
    assert sorted(listed) == sorted(oracle.solutions(problem))
