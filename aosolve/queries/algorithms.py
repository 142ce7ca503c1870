"""Each algorithm is one row: what is done to the problem first, the engine, and the engine's settings."""

from importlib import import_module
from typing import NamedTuple

import numpy as np

from aosolve.arrays import I32
from aosolve.engine import Answer, Query, Run, Settings, Steps, Task
from aosolve.errors import InputError
from aosolve.model.problem import Problem
from aosolve.model.variables import suggestion


class Algorithm(NamedTuple):
    summary: str
    engine: str  # the module with its `solve`, imported only when it runs
    arguments: tuple[str, ...] = ()
    counts_freely: bool = False  # a sum counts the solutions on its way
    splits: bool = False  # uses more threads only through conditioned subproblems


def search(look_ahead: str, summary: str) -> Algorithm:
    return Algorithm(f"AND/OR search {summary}", "search.engine", (look_ahead,), counts_freely=True, splits=True)


def buckets(name: str, summary: str) -> Algorithm:
    return Algorithm(summary, "eliminate.buckets.engine", (name,))


ALGORITHMS = {
    "auto": Algorithm("simplify, then whichever engine is predicted to finish first", "queries.auto"),
    "ao-c": search("c", "that checks assigned constraints"),
    "ao-fc": search("fc", "with forward checking"),
    "ao-rfc": search("rfc", "with relational forward checking"),
    "ao-mac": search("mac", "that maintains arc consistency"),
    "ao-sat": search("sat", "that asks a SAT solver at each node"),
    "ao-learn": Algorithm("AND/OR search with dynamic components and nogoods", "queries.learning", splits=True),
    "ao-bb": Algorithm("AND/OR branch and bound on mini-buckets", "search.branch_and_bound"),
    "be": buckets("be", "Elim-Bel on the auxiliary network"),
    "elim-hidden": buckets("elim-hidden", "elimination with a hidden variable for each clause"),
    "elim-cpe": buckets("elim-cpe", "elimination with unit resolution and BDR(i)"),
    "elim-cpe-d": buckets("elim-cpe-d", "Elim-CPE with clauses extracted from the tables"),
    "elim-sparse": buckets("elim-sparse", "elimination on relations"),
    "elim-conspe": buckets("elim-conspe", "elimination on relations, with arc consistency and DIC(i)"),
}


def find(name: str) -> Algorithm:
    if name not in ALGORITHMS:
        raise InputError(f"there is no algorithm {name!r}{suggestion(name, list(ALGORITHMS))}")
    return ALGORITHMS[name]


def solve(name: str, problem: Problem, query: Query, settings: Settings, run: Run) -> Steps[Answer]:
    """A published algorithm gets the problem with its evidence and unary constraints applied, and nothing else."""
    from aosolve.simplify.evidence import absorb

    algorithm = find(name)
    if algorithm.counts_freely and query.task is Task.SUM:
        query = query._replace(with_count=True)
    with run.phase("simplify"):
        reduction = absorb(problem, query)
    if not isinstance(settings.order, str):
        settings = settings._replace(order=renumber(settings.order, reduction.origin, len(problem.sizes)))
    engine = import_module(f"aosolve.{algorithm.engine}").solve
    steps = engine(reduction.problem, reduction.query, settings, run, *algorithm.arguments)
    return (yield from reduction.lifted(steps))


def renumber(order: I32, origin: I32, variables: int) -> I32:
    """An order of the original variables as one of the reduced problem's. Those that it leaves out go first."""
    rank = np.full(variables + 1, -1)
    rank[order] = np.arange(len(order))
    return rank[origin].argsort(kind="stable").astype(np.int32)
