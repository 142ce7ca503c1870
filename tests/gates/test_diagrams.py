import itertools
import random
from fractions import Fraction

import formulas
import numpy as np
import pytest
from circuits import conjunction, random_circuit, table
from formulas import Cnf
from hypothesis import given

from aosolve.auto import diagrams, policy
from aosolve.bdd import building
from aosolve.core.query import Query, Task
from aosolve.core.run import Run
from aosolve.core.settings import Settings
from aosolve.core.steps import finish
from aosolve.gates.netlist import Netlist
from aosolve.learn.formula import WeightedFormula
from aosolve.simplify.evidence import absorb

import oracle
from strategies import questions, seeds


def answer_of(problem, query, seed):
    rng, reduction = random.Random(seed), absorb(problem, query)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(policy, "LEAST_REPLACED", 0)
        patch.setattr(policy, "UNSIFTED_SECONDS", np.inf)
        patch.setattr(building, "FIRST_CAPACITY", rng.choice([4, 4096]))
        patch.setattr(diagrams, "WAYS", [(rng.choice([1, -1]), rng.choice([None, 4]))])
        return reduction.lift(finish(diagrams.solve(reduction.problem, reduction.query, Settings(), Run())))


@given(seeds)
def test_circuits_agree_with_a_simple_counter(seed):
    cnf = random_circuit(seed)
    query = Query(Task.SUM, None if cnf.shown is None else np.array(cnf.shown, np.int32) - 1)
    problem = formulas.problem_of(cnf)
    weight = answer_of(problem, query, seed).weight
    count = answer_of(problem, query._replace(task=Task.COUNT), seed).solutions
    got = Fraction(weight.mantissa) * Fraction(2) ** weight.exponent, count
    assert formulas.agree(got, formulas.simple_count(cnf))


@given(questions(("sum", "count", "projected count", "projected sum")), seeds)
def test_encoded_problems_agree_with_brute_force(question, seed):
    oracle.check(*question, answer_of(*question, seed))


@pytest.mark.parametrize("names", [[1, 2, 3, 4, 5, 6], [6, 5, 4, 3, 2, 1]])
def test_gates_are_found_whether_they_are_numbered_after_their_operands_or_before(names):
    a, b, c, both, odd, chosen = names
    clauses = conjunction(both, [a, -b]) + table(odd, [both, b, c], lambda *row: sum(row) % 2)
    clauses += [[-a, -odd, chosen], [-a, odd, -chosen], [a, -c, chosen], [a, c, -chosen]]
    formula = WeightedFormula.of(formulas.problem_of(Cnf(6, clauses, {}, None)), Query(Task.COUNT))
    assert Netlist.of(formula).is_gate().tolist() == [False] * 4 + [True] * 3


def test_a_formula_with_few_gates_is_left_to_the_other_engines():
    problem = formulas.problem_of(formulas.random_3cnf(0))
    assert finish(diagrams.solve(problem, Query(Task.COUNT), Settings(), Run())) is None


def test_the_sums_of_two_hidden_words_are_counted(monkeypatch):
    """Of x + y and x - y, for words of 48 bits. The two have the same parity, and nothing else ties them."""
    monkeypatch.setattr(policy, "LEAST_REPLACED", 0.3)
    bits, numbers, clauses, shown = 48, itertools.count(1), [], []
    x, y = ([next(numbers) for _ in range(bits)] for _ in range(2))
    for sign in (1, -1):
        carry = next(numbers)
        clauses.append([-sign * carry])
        for a, b in zip(x, y):
            digit, operands, carry = next(numbers), [a, sign * b, carry], next(numbers)
            clauses += table(digit, operands, lambda *row: sum(row) % 2)
            clauses += table(carry, operands, lambda *row: sum(row) > 1)
            shown.append(digit)
    query = Query(Task.COUNT, np.array(shown, np.int32) - 1)
    answer = finish(diagrams.solve(formulas.problem_of(Cnf(carry, clauses, {}, shown)), query, Settings(), Run()))
    assert answer.solutions == 2 ** (2 * bits - 1)
