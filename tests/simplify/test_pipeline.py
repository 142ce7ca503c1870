import itertools
from functools import partial

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from aosolve.core.clauses import Clauses
from aosolve.core.problem import Problem
from aosolve.core.query import Query, Task
from aosolve.core.relations import Relations
from aosolve.core.settings import Settings
from aosolve.core.steps import finish
from aosolve.core.tables import Tables
from aosolve.errors import Stopped
from aosolve.plan.ordering import find_order
from aosolve.plan.pseudo_tree import pseudo_tree
from aosolve.simplify.chain import chain
from aosolve.simplify.equivalence import identify_equivalent
from aosolve.simplify.evidence import absorb
from aosolve.simplify.factorise import factorise
from aosolve.simplify.pipeline import as_tables, simplify

from enumeration import check_reduction, enumerate_answer
from strategies import QUERIES, questions, random_subset, seeds

SUM = Query(Task.SUM)
MANY = settings(max_examples=3 * settings().max_examples)


def structured_network(seed):
    """A small belief network whose CPTs repeat rows, ignore parents, copy a parent, or are noisy ORs."""
    rng = np.random.default_rng(seed)
    sizes = rng.choice([[2], [2, 3], [2, 3, 4]][rng.integers(3)], 8).astype(np.int32)
    sizes = sizes[sizes.cumprod() <= 300]

    def cpt(v):
        parents = rng.permutation(v)[: rng.integers(5)]
        size, grid, kind = sizes[v], np.indices(sizes[parents]), rng.integers(5)
        if kind == 0 and size == 2:
            off = 0.9 * np.prod([rng.random(sizes[p])[axis] for p, axis in zip(parents, grid)], axis=0)
            return [*parents, v], np.stack([off, 1 - off], axis=-1)
        rows = np.eye(size) if kind < 3 else rng.dirichlet(np.ones(size), size)
        classes = [rng.permutation(sizes[p])[axis] // rng.integers(1, 3) for p, axis in zip(parents, grid)]
        chosen = np.max(classes, axis=0, initial=0) if kind % 2 else np.sum(classes, axis=0)
        return [*parents, v], rows[chosen.astype(int) % size] * 10.0 ** rng.choice([0, 0, 0, 0, 200, -200])

    def literal(v):
        return v, rng.permutation(sizes[v])[: rng.integers(1, sizes[v])].tolist()

    clauses = [[literal(v) for v in rng.permutation(len(sizes))[: rng.integers(1, 6)]] for _ in range(rng.integers(4))]
    return Problem(sizes, Tables.of(map(cpt, range(len(sizes)))), Clauses.of(clauses, sizes))


@st.composite
def network_questions(draw):
    problem = structured_network(draw(seeds))
    return problem, QUERIES[draw(st.sampled_from(list(QUERIES)))](random_subset(problem, draw(seeds)))


@MANY
@given(questions() | network_questions())
def test_simplify_keeps_every_answer(question):
    check_reduction(*question, simplify(*question))


@given(questions() | network_questions())
def test_the_form_for_elimination_keeps_every_answer(question):
    reduction = simplify(*question).apply(lambda *asked: as_tables(*asked, Settings()))
    assert not reduction.problem.clauses.number and not reduction.problem.relations.number
    assume(np.prod(reduction.problem.sizes, dtype=float) < 3000)
    check_reduction(*question, reduction)


def hub_and_chain(n):
    """Each variable's parents are the one before it and variable 0. Nothing says which variable a table is for."""
    rng = np.random.default_rng(0)
    tables = [([0], np.array([0.3, 0.7])), ([0, 1], rng.dirichlet([1, 1], 2))]
    tables += [([v, 0, v - 1], rng.dirichlet([1, 1], (2, 2)).transpose(2, 0, 1)) for v in range(2, n)]
    return Problem(np.full(n, 2, np.int32), Tables.of(tables))


def test_barren_nodes_go_however_deep():
    reduction = simplify(hub_and_chain(3000), SUM)
    assert len(reduction.problem.sizes) == 0
    assert float(reduction.lift(enumerate_answer(reduction.problem, SUM)).weight) == pytest.approx(1, rel=1e-11)


def test_barren_nodes_stay_for_their_marginals():
    assert len(simplify(hub_and_chain(30), Query(Task.MARGINALS)).problem.sizes) == 30
    assert simplify(hub_and_chain(30), Query(Task.MARGINALS, np.array([3], np.int32))).origin.max() == 3


def test_equivalent_variables_become_one():
    shift = np.roll(np.diag([1.0, 2.0, 3.0]), 1, axis=1)
    problem = Problem(np.full(3, 3, np.int32), Tables.of(([v, v + 1], shift) for v in range(2)))
    reduction = simplify(problem, Query(Task.MARGINALS))
    assert reduction.problem.sizes.tolist() == [3]
    check_reduction(problem, Query(Task.MARGINALS), reduction)


@MANY
@given(questions() | network_questions())
def test_factorising_keeps_every_answer(question):
    reduction = absorb(*question).apply(factorise)
    assume(np.prod(reduction.problem.sizes, dtype=float) < 3000)
    check_reduction(*question, reduction)


def noisy_or(*parents):
    off = 0.99 * np.prod([np.where(x, q, 1) for x, q in zip(parents, (0.1, 0.25, 0.7, 0.9, 0.35))], axis=0)
    return np.stack([off, 1 - off], axis=-1)


@pytest.mark.parametrize(
    ("table", "kind", "arity"),
    [
        (np.fromfunction(noisy_or, (2,) * 5), "marginals", 3),
        (np.fromfunction(noisy_or, (2,) * 5), "mpe", 6),
        (np.fromfunction(noisy_or, (2,) * 5)[..., 0], "mpe", 1),
        (np.fromfunction(lambda *x: sum(x) % 2, (2,) * 6), "count", 3),
        (np.fromfunction(lambda s, a, b, c: c == np.where(s, a, b), (2, 3, 3, 3)), "count", 3),
    ],
)
def test_structured_tables_split(table, kind, arity):
    problem = Problem(np.array(table.shape, np.int32), Tables.of([(range(table.ndim), table)]))
    reduction = factorise(problem, QUERIES[kind](None))
    assert np.diff(reduction.problem.tables.scope_start).max() == arity
    check_reduction(problem, QUERIES[kind](None), reduction)


@settings(max_examples=settings().max_examples // 3)
@given(seeds, st.sampled_from(list(QUERIES)))
def test_pairwise_exclusions_become_gates(seed, kind):
    rng, sizes = np.random.default_rng(seed), np.full(7, 2, np.int32)
    row = [(v, [rng.integers(2)]) for v in rng.permutation(7)[: rng.integers(5, 8)]]
    clauses = [
        *itertools.combinations(row, 2),
        *([(v, [rng.integers(2)]) for v in rng.permutation(7)[:2]] for _ in "ab"),
    ]
    problem = Problem(sizes, clauses=Clauses.of(clauses, sizes))
    query = QUERIES[kind](random_subset(problem, seed))
    reduction = absorb(problem, query).apply(partial(chain, exclusions=True))
    assert reduction.problem.clauses.number < len(clauses) - 9
    check_reduction(problem, query, reduction)


@pytest.mark.parametrize("entries", [[[1, 1], [0, 0]], [[0, 1], [0, 1]], [[1, 0, 0, 0], [0, 1, 0, 0]]])
def test_only_a_pairing_of_states_makes_variables_equivalent(entries):
    table = np.array(entries, float)
    problem = Problem(np.array(table.shape, np.int32), Tables.of([([0, 1], table)]))
    assert identify_equivalent(problem, SUM).problem is problem


def test_tables_beyond_the_memory_limit_are_refused():
    diagonal = np.arange(10_000).repeat(2).reshape(-1, 2)
    problem = Problem(np.full(2, 10_000, np.int32), relations=Relations.of([([0, 1], diagonal)]))
    with pytest.raises(Stopped, match="as tables needs"):
        as_tables(problem, SUM, Settings(memory_bytes=1 << 20))


def test_a_long_clause_is_chained_along_the_rest_and_not_in_file_order():
    rng, sizes = np.random.default_rng(0), np.full(200, 2, np.int32)
    path = Tables.of((pair, rng.random((2, 2))) for pair in itertools.pairwise(rng.permutation(200)))
    chained = chain(Problem(sizes, path, Clauses.of([[(v, [1]) for v in range(200)]], sizes)), SUM).problem
    order = finish(find_order(chained.sizes, chained.scopes(), Settings()))
    assert pseudo_tree(chained.scopes(), order).width <= 6


def test_a_count_keeps_no_table_without_zeros():
    rng = np.random.default_rng(0)
    tables = Tables.of([(pair, 1 + rng.random((2, 2))) for pair in itertools.combinations(range(40), 2)])
    reduction = simplify(Problem(np.full(40, 2, np.int32), tables), Query(Task.COUNT))
    assert not len(reduction.problem.sizes)
    assert reduction.lift(enumerate_answer(reduction.problem, reduction.query)).solutions == 2**40
