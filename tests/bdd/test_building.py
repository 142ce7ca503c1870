import itertools
import random

import numpy as np
import pytest
from hypothesis import given

from aosolve.bdd import building
from aosolve.bdd.program import Program
from aosolve.core.settings import Settings
from aosolve.core.steps import finish
from aosolve.errors import Stopped

from strategies import seeds


def built(clauses, variables, hidden=(), order=None, settings=Settings(), sifted_from=None):  # noqa: B008
    literals = np.array([2 * abs(k) + (k > 0) for clause in clauses for k in clause])
    program = Program.in_pairs(np.cumsum([0, *map(len, clauses)]), literals, np.isin(np.arange(variables + 1), hidden))
    return finish(building.build(program, np.array(order or range(1, variables + 1), np.int32), settings, sifted_from))


def holds(diagram, states):
    edge = diagram.root
    while node := edge >> 1:
        edge = (diagram.high if states[diagram.variable[node] - 1] else diagram.low)[node] ^ (edge & 1)
    return edge == 1


def equal_words(bits):
    return [[sign * v, -sign * (v + bits)] for v in range(1, bits + 1) for sign in (1, -1)]


@given(seeds)
def test_a_diagram_holds_where_its_clauses_can_however_often_it_pauses_collects_and_sifts(seed):
    rng = random.Random(seed)
    variables = range(1, rng.randint(2, 9))
    clauses = [
        [rng.choice([v, -v]) for v in rng.choices(variables, k=rng.randint(2, 5))] for _ in range(rng.randint(1, 20))
    ]
    hidden, order = [v for v in variables if rng.random() < 0.3], rng.sample(variables, len(variables))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(building, "FIRST_CAPACITY", rng.choice([4, 4096]))
        patch.setattr(building, "SLICE_EXPANSIONS", rng.choice([1, 7, 10_000]))
        patch.setattr(building, "MOST_SIFTED", rng.choice([10, 10_000]))
        diagram = built(clauses, len(variables), hidden, order, sifted_from=rng.choice([None, 2, 10]))

    def shown(states):
        return tuple(states[v - 1] for v in variables if v not in hidden)

    rows = list(itertools.product([False, True], repeat=len(variables)))
    allowed = {shown(row) for row in rows if all(any(row[abs(k) - 1] == (k > 0) for k in c) for c in clauses)}
    assert [holds(diagram, row) for row in rows] == [shown(row) in allowed for row in rows]
    nodes = list(zip(diagram.variable, diagram.low, diagram.high))
    assert len(set(nodes)) == len(nodes) and all(low != high for _, low, high in nodes[1:])


def test_sifting_interleaves_words_that_are_too_large_to_compare_one_after_the_other():
    small = Settings(memory_bytes=10**6)
    with pytest.raises(Stopped, match="a decision diagram needs"):
        built(equal_words(24), 48, settings=small)
    diagram = built(equal_words(24), 48, settings=small, sifted_from=100)
    assert len(diagram.variable) < 1000
    assert holds(diagram, [1, 0, 0] * 16) and not holds(diagram, [1, 0, 0] * 15 + [1, 0, 1])
