"""Random formulas large enough to learn and evict, random settings, and a counter too simple to be wrong."""

import math
import operator
import random
from collections import Counter
from fractions import Fraction
from functools import cache
from typing import NamedTuple

import numpy as np

from aosolve.core.clauses import Clauses
from aosolve.core.problem import Problem
from aosolve.core.query import Query, Task
from aosolve.core.run import Run
from aosolve.core.settings import Settings
from aosolve.core.steps import finish, within
from aosolve.core.tables import Tables
from aosolve.learn.engine import solve
from aosolve.learn.tuning import Tuning

import oracle


class Cnf(NamedTuple):
    """As in DIMACS, the variables are 1, 2, … and a negative literal is a negation."""

    variables: int
    clauses: list[list[int]]
    weights: dict[int, float]  # of both literals of some shown variables
    shown: list[int] | None


def random_cnf(seed, block_size=14):
    """Blocks that meet in a few hub variables. Many are near the threshold, so that whether a block has a solution
    depends on the hubs and takes search to find out."""
    rng = random.Random(seed)
    n, clauses = rng.randint(1, 6), []
    hubs = list(range(1, n + 1))

    def clause(pool, size):
        return [rng.choice([v, -v]) for v in rng.sample(pool, min(size, len(pool)))]

    for _ in range(rng.randint(1, 5)):
        size = rng.randint(3, block_size)
        pool = [*range(n + 1, n + size + 1), *rng.sample(range(1, n + 1), min(n, rng.choice([0, 0, 1, 2])))]
        n += size
        guards = clause(hubs, rng.randint(1, 2))
        lengths, density = rng.choice([([3], 1.5), ([3], 3), ([3, 3, 4, 7], 3), ([2, 3, 3], 1.2), ([4], 6)])
        for _ in range(int(density * size)):
            clauses.append(clause(sorted({*pool, *hubs}) if rng.random() < 0.3 else pool, rng.choice(lengths)))
        for _ in range(rng.choice([0, 2 * size, 5 * size])):
            clauses.append([rng.choice(guards), *clause([v for v in pool if v not in hubs], 3)])
        if rng.random() < 0.2:
            group = clause(pool, rng.randint(3, 6))
            clauses += [group, *([-a, -b] for k, a in enumerate(group) for b in group[:k])]
    n += rng.choice([0, 0, 2, 70])
    shown = sorted(rng.sample(range(1, n + 1), rng.randint(0, n))) if rng.random() < 0.4 else None
    spread, share = rng.choice([0, 0, 0, 200]), rng.choice([0, 0.3, 1])
    weighted = [v for v in (range(1, n + 1) if shown is None else shown) if rng.random() < share]
    weights = {s * v: (0.01 + rng.random()) * 10 ** rng.uniform(-spread, spread) for v in weighted for s in (1, -1)}
    return Cnf(n, clauses, weights, shown)


def random_3cnf(seed, n=30, ratio=2.5):
    rng = random.Random(seed)
    clauses = [[v * rng.choice([1, -1]) for v in rng.sample(range(1, n + 1), 3)] for _ in range(int(ratio * n))]
    shown = sorted(rng.sample(range(1, n + 1), rng.randint(1, n))) if seed % 2 else None
    return Cnf(n, clauses, {s * v: 0.1 + rng.random() for v in shown or range(1, n + 1) for s in (1, -1)}, shown)


def random_options(cnf, seed):
    rng = random.Random(seed)
    tuning = Tuning(
        widest=rng.choice([0, 0, 3, 5, 7, 13]),
        growth=rng.choice([-2, 1, 31]),
        rare=rng.choice([1e-9, 0.03, 1e9]),
        nogoods=rng.choice([1, 5, 2000]),
        cache_bytes=rng.choice([0, 5000, 1 << 30, 1 << 30]),
        heat=rng.choice([0.02, 0.2, 1.0]),
        tall=rng.choice([1, 16]),
        handover_steps=rng.choice([3000, 1 << 40, 1 << 40]),
        slice_steps=rng.choice([100, 1000, 1_000_000]),
        before_sharing=0,
        shortest_round=1e-7,
        longest_round=1e-5,
        guidance=rng.choice([0.0, 100.0, 1e6]),
        activity=rng.choice([0.0, 1.0, 100.0]),
        decision_decay=rng.choice([1.0, 1.005, 100.0]),
        least_part=seed % 3 * 20 + 1,
    )
    order = rng.choice(["minfill", "mindegree", np.array(rng.sample(range(cnf.variables), cnf.variables), np.int32)])
    return Settings(order=order, seed=seed, threads=rng.choice([1, 1, 2, 5])), tuning


def problem_of(cnf):
    sizes = np.full(cnf.variables, 2, np.int32)
    clauses = Clauses.of([[(abs(k) - 1, [int(k > 0)]) for k in clause] for clause in cnf.clauses], sizes)
    tables = Tables.of(([v - 1], np.array([cnf.weights[-v], cnf.weights[v]])) for v in cnf.weights if v > 0)
    return Problem(sizes, tables, clauses)


def learnt_count(cnf, settings, tuning, run=None, work_seconds=math.inf):
    """The counter's weight and number of solutions, or None if they take more work than that."""
    query = Query(Task.SUM, None if cnf.shown is None else np.array(cnf.shown, np.int32) - 1, with_count=True)
    answer = finish(within(solve(problem_of(cnf), query, settings, run or Run(), tuning), work_seconds))
    return answer and (Fraction(answer.weight.mantissa) * Fraction(2) ** answer.weight.exponent, answer.solutions)


def check_circuit_queries(cnf, settings, tuning):
    """Assert that the best assignment, some samples and one marginal of a formula without projection are right."""
    problem, v = problem_of(cnf), 1 + settings.seed % max(variables_of(cnf.clauses))
    queries = Query(Task.MAXIMUM), Query(Task.MARGINALS), Query(Task.SAMPLES, samples=2)
    tuning = tuning._replace(cache_bytes=max(tuning.cache_bytes, 50_000))
    best, shares, drawn = (finish(solve(problem, query, settings, Run(), tuning)) for query in queries)
    total, most = simple_count(cnf)[0], simple_count(cnf, max)[0]
    assert all(map(oracle.same_weight, (best.weight, shares.weight, drawn.weight), (most, total, total)))
    if total:
        assert oracle.same_weight(best.weight, oracle.weight(problem, best.assignment.tolist()))
        assert all(oracle.satisfies(problem, row) for row in drawn.samples.tolist())
        share = Fraction(simple_count(cnf._replace(clauses=[*cnf.clauses, [v]]))[0]) / total
        assert abs(shares.marginals[2 * v - 1] - share) < 1e-9


def simple_count(cnf, plus=operator.add):
    """The weight and the number of solutions, by plain branching that remembers each connected set of clauses."""
    shown = set(range(1, cnf.variables + 1) if cnf.shown is None else cnf.shown)
    weights = {literal: Fraction(weight) for literal, weight in cnf.weights.items()}

    def product(clauses, variables):
        free = (variables & shown) - variables_of(clauses)
        weight, count = math.prod(plus(weights.get(v, 1), weights.get(-v, 1)) for v in free), 2 ** len(free)
        for part in connected_parts(clauses):
            part_weight, part_count = connected(part) if count else (0, 0)
            weight, count = weight * part_weight, count * part_count
        return weight, count

    @cache
    def connected(clauses):
        occurrences = Counter(abs(literal) for clause in clauses for literal in clause)
        units = {abs(literal) for clause in clauses if len(clause) == 1 for literal in clause}
        v = max(occurrences, key=lambda v: (v in units, v in shown, occurrences[v]))
        weight = count = 0
        for literal in (v, -v):
            rest = {clause - {-literal} for clause in clauses if literal not in clause}
            if frozenset() not in rest and (v in shown or not count):
                branch_weight, branch_count = product(rest, set(occurrences) - {v})
                weight, count = plus(weight, weights.get(literal, 1) * branch_weight), count + branch_count
        return weight, count

    return product(set(map(frozenset, cnf.clauses)), set(range(1, cnf.variables + 1)))


def variables_of(clauses):
    return {abs(literal) for clause in clauses for literal in clause}


def connected_parts(clauses):
    while clauses:
        part, size = {next(iter(clauses))}, 0
        while len(part) > size:
            size, literals = len(part), {sign * v for v in variables_of(part) for sign in (1, -1)}
            part = {clause for clause in clauses if not literals.isdisjoint(clause)}
        yield frozenset(part)
        clauses = clauses - part


def agree(got, want):
    return got[1] == want[1] and abs(got[0] - want[0]) <= Fraction(want[0]) / 10**9
