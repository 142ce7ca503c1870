"""Each algorithm is one row: what is done to the problem first, the engine, and the engine's settings."""

from functools import partial
from importlib import import_module
from typing import NamedTuple

from aosolve.core.problem import Problem
from aosolve.core.query import Answer, Query, Task
from aosolve.core.run import Run
from aosolve.core.settings import Settings
from aosolve.core.statement import Statement
from aosolve.core.steps import Steps
from aosolve.errors import InputError
from aosolve.model.variables import suggestion


class Algorithm(NamedTuple):
    summary: str
    engine: str  # the module with its `solve`, imported only when it runs
    options: tuple[str, ...]  # the settings that it takes, of those that only some algorithms do
    arguments: dict[str, str] = {}  # noqa: RUF012  (never written to)
    static: bool = False  # searches a fixed pseudo tree: counts as it sums, and needs subproblems to use threads


MOST_UNSIFTED = 100_000  # variables; with more, `auto` drops those in no scope before it copies anything
SEARCH = ("order", "i_bound", "space", "backjump")


def search(look_ahead: str, summary: str) -> Algorithm:
    return Algorithm(f"AND/OR search {summary}", "search.engine", SEARCH, {"look_ahead": look_ahead}, static=True)


def buckets(name: str, summary: str, *options: str) -> Algorithm:
    return Algorithm(summary, "buckets.engine", ("order", *options), {"algorithm": name})


ALGORITHMS = {
    "auto": Algorithm("simplify, then whichever engine is predicted to finish first", "auto.portfolio", SEARCH),
    "ao-c": search("c", "that checks assigned constraints"),
    "ao-fc": search("fc", "with forward checking"),
    "ao-rfc": search("rfc", "with relational forward checking"),
    "ao-mac": search("mac", "that maintains arc consistency"),
    "ao-sat": search("sat", "that asks a SAT solver at each node"),
    "ao-learn": Algorithm("AND/OR search with dynamic components and nogoods", "auto.learning", ("order",)),
    "ao-bb": Algorithm("AND/OR branch and bound on mini-buckets", "optimise.engine", SEARCH[:3], {"method": "and-or"}),
    "backtrack": Algorithm("lists the solutions with dynamic ordering and arc consistency", "backtrack.engine", ()),
    "be": buckets("be", "Elim-Bel on the auxiliary network"),
    "elim-hidden": buckets("elim-hidden", "elimination with a hidden variable for each clause"),
    "elim-cpe": buckets("elim-cpe", "elimination with unit resolution and BDR(i)", "i_bound"),
    "elim-cpe-d": buckets("elim-cpe-d", "Elim-CPE with clauses extracted from the tables", "i_bound"),
    "elim-sparse": buckets("elim-sparse", "elimination on relations"),
    "elim-conspe": buckets("elim-conspe", "elimination on relations, with arc consistency and DIC(i)", "i_bound"),
}


def find(name: str) -> Algorithm:
    if name not in ALGORITHMS:
        raise InputError(f"there is no algorithm {name!r}{suggestion(name, list(ALGORITHMS))}")
    return ALGORITHMS[name]


def solve(
    name: str, problem: Problem, query: Query, settings: Settings, run: Run, scheduler: str | None = None
) -> Steps[Answer]:
    """A published algorithm gets the problem with its evidence and unary constraints applied, and nothing else."""
    from aosolve.simplify.evidence import absorb
    from aosolve.simplify.reduction import reordered, unchanged

    if query.projects and name not in ("auto", "ao-learn"):
        raise InputError(f"{name} gives only the count of a projection; choose auto or ao-learn")
    if query.projects:
        name, run.method = "ao-learn", "learning"
    algorithm = find(name)
    if algorithm.static and query.task is Task.SUM:
        query = query._replace(with_count=True)
    is_partial = query.maximises and query.over is not None
    with run.phase("simplify"):
        if isinstance(problem, Statement) and name in ("auto", "backtrack") and not (is_partial or scheduler):
            reduction = unchanged(problem, query)
        elif name == "auto" and len(problem.sizes) > MOST_UNSIFTED:
            from aosolve.simplify.pipeline import drop_unmentioned

            reduction = drop_unmentioned(problem, query).apply(absorb)
        else:
            reduction = absorb(problem, query)
    settings = reordered(settings, reduction.origin)
    engine = partial(import_module(f"aosolve.{algorithm.engine}").solve, **algorithm.arguments)
    if scheduler and _shares_its_work(name, reduction.problem, reduction.query):
        from aosolve.parallel.pools import on_demand

        engine = partial(on_demand, engine, scheduler=scheduler)
    elif scheduler or (algorithm.static and settings.threads > 1):
        from aosolve.parallel import split

        engine = partial(split.solve, engine, scheduler=scheduler, static_order=algorithm.static)
    return (yield from reduction.lifted(engine(reduction.problem, reduction.query, settings, run)))


def _shares_its_work(name: str, problem: Problem, query: Query) -> bool:
    """The counter and elimination do. The engines that count a CSP are given conditioned subproblems instead."""
    from aosolve.auto.policy import Traits

    return name == "ao-learn" or (name == "auto" and not Traits(problem, query).is_csp)
