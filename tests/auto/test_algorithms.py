import threading
from unittest import mock

import numpy as np
import pytest
from circuits import random_circuit
from formulas import problem_of
from hypothesis import given, settings
from hypothesis import strategies as st

from aosolve.auto import algorithms, policy
from aosolve.auto.portfolio import Portfolio
from aosolve.auto.race import Contender, Race, SharedSearch
from aosolve.core.query import Answer, Query, Task
from aosolve.core.run import Run
from aosolve.core.settings import Settings
from aosolve.core.steps import Progress, finish, relayed
from aosolve.core.unproved import Unproved
from aosolve.errors import Stopped
from aosolve.numbers.weight import Weight
from aosolve.simplify.evidence import absorb

import oracle
from strategies import QUERIES, questions, random_belief_problem, random_problem, random_subset, seeds

KINDS = {
    "ao-learn": tuple(kind for kind in QUERIES if kind != "mmap"),
    "ao-bb": ("mpe", "mmap"),
    "backtrack": ("count",),
}


@pytest.mark.parametrize("name", algorithms.ALGORITHMS)
@given(data=st.data())
def test_every_algorithm_agrees_with_brute_force(name, data):
    problem, query = data.draw(questions(KINDS.get(name, tuple(QUERIES))))
    given_order = st.permutations(range(data.draw(st.integers(1, len(problem.sizes))))).map(np.int32)
    order = data.draw(st.sampled_from(["minfill", "mindegree"]) | given_order)
    chosen = Settings(
        order=order, i_bound=data.draw(st.none() | st.integers(0, 3)), threads=data.draw(st.integers(1, 2))
    )
    oracle.check(problem, query, finish(algorithms.solve(name, problem, query, chosen, Run())))


OF_STATEMENTS = {"sweep", "digits"}  # which win in tests/backtrack/test_statements.py
WINNERS = sorted({entry.name for entry in policy.POLICY if not isinstance(entry.runs, policy.Form)} - OF_STATEMENTS)


def csp_question(seed):
    problem = random_problem(seed)
    return problem._replace(tables=problem.tables._replace(entries=np.sign(problem.tables.entries))), Query(Task.COUNT)


def belief_question(seed):
    problem = random_belief_problem(seed)
    return problem, QUERIES[["marginals", "some marginals", "samples"][seed % 3]](random_subset(problem, seed))


def circuit_question(seed):
    cnf = random_circuit(seed, most_gates=4)
    return problem_of(cnf), Query(Task.SUM, None if cnf.shown is None else np.array(cnf.shown, np.int32) - 1)


@pytest.mark.heavy
@pytest.mark.parametrize("winner", WINNERS)
def test_auto_is_right_whoever_wins(winner):
    wins = []

    class Rigged(Portfolio):
        def enter(self, contender, delay=0.0):
            return super().enter(contender, 0 if contender.name in (winner, "simplify", "preprocess") else 0.2)

    usual = questions() | seeds.map(belief_question) | seeds.map(csp_question)

    @settings(max_examples=150)
    @given(seeds.map(circuit_question) if winner == "diagrams" else usual)
    def check(question):
        reduction, run = absorb(*question), Run()
        oracle.check(*question, finish(Rigged(reduction, Settings(), run).first_answer()))
        wins.append(run.method == winner and len(reduction.problem.sizes) > 1)

    check()
    assert sum(wins) >= 2


def steady(seconds, answer, estimates=False):
    def start(run):
        for k in range(round(1000 * seconds)):
            yield Progress(0.001, k / (1000 * seconds) if estimates else None)
        if isinstance(answer, Stopped):
            raise answer
        return answer and Answer(solutions=answer)

    return start


def outcome(*starts):
    race = Race(Run())
    for k, start in enumerate(starts):
        race.enter(Contender(str(k), start))
    return finish(race.first_answer()).solutions, race.spent


def test_work_goes_to_the_contender_predicted_to_finish():
    answer, spent = outcome(steady(100, 1, estimates=True), steady(1, 2, estimates=True))
    assert answer == 2 and spent < 1.1


def test_a_shared_search_is_never_taken_to_be_nearly_done():
    plain, shared = (kind("learning", steady(1, 1)) for kind in (Contender, SharedSearch))
    for contender in plain, shared:
        contender.spent, contender.done = 2.0, 0.99
    assert plain.remaining < 0.1 and shared.remaining == 2


def test_a_contender_out_of_memory_drops_out_unless_it_is_the_last():
    full = Stopped("memory_limit", "full")
    assert outcome(steady(0.01, full), steady(0.1, 7))[0] == 7
    with pytest.raises(Stopped, match="full"):
        outcome(steady(0.01, full), steady(0.1, full))
    with pytest.raises(Stopped, match="full"):
        outcome(steady(0.01, full), steady(0.1, None))


def test_the_best_assignment_and_the_tightest_bound_are_merged():
    def finds(weight, bound):
        def start(run):
            yield Progress(1.0, unproved=Unproved(Weight(weight), Weight(bound)))
            yield Progress(1.0)
            return Answer()

        return start

    race = Race(Run())
    race.enter(Contender("a", finds(3, 9)))
    race.enter(Contender("b", finds(2, 5)))
    finish(race.first_answer())
    assert race.unproved()[:2] == (Weight(3), Weight(5))


@given(questions())
def test_the_engines_in_a_race_share_no_more_than_all_the_memory(question):
    portfolio = Portfolio(absorb(*question), Settings(), Run())
    while stages := [each for each in portfolio.field if isinstance(portfolio.entries[each].runs, policy.Form)]:
        portfolio.advance(stages[0])
    entries = [portfolio.entries[each] for each in portfolio.field]
    assert sum(entry.memory for entry in entries if entry.runs != policy.ELIMINATION) <= 1


@pytest.mark.heavy
@given(questions() | seeds.map(belief_question) | seeds.map(csp_question))
def test_threads_change_neither_the_winner_nor_its_answer(question):
    class Level(Portfolio):
        def enter(self, contender, delay=0.0):
            return super().enter(contender, 0.2 * (contender.name == "elimination"))

    def raced(threads):
        race = Level(absorb(*question), Settings(threads=threads, memory_bytes=1 << 30), Run())
        return repr(finish(race.first_answer())), race.run.method, race.run.statistics, race.spent

    with mock.patch.multiple(policy, BEFORE_THREAD=0, STRETCH_SECONDS=1e-4):
        assert raced(1) == raced(2) == raced(5)


@pytest.mark.parametrize("threads", [2, 3])
def test_contenders_run_side_by_side_and_their_threads_end_with_the_race(threads):
    used, before = set(), threading.active_count()

    def noted(start):
        return lambda run: relayed(start(run), lambda progress: used.add(threading.current_thread()) or progress)

    race = Race(Run(), Settings(threads=threads, memory_bytes=1 << 30))
    for k, start in enumerate([steady(9, 1), steady(0.1, Stopped("memory_limit", "full")), steady(0.5, 3)]):
        race.separate.add(race.enter(Contender(str(k), noted(start))))
    assert finish(race.first_answer()).solutions == 3
    assert len(used) > 1 and threading.active_count() == before
