"""`auto`: simplify, then let the engines that suit the problem's structure race."""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from aosolve.engine import Answer, Query, Run, Settings, Steps, Task, within
from aosolve.model.problem import Problem
from aosolve.queries.race import Contender, race
from aosolve.simplify.reduction import reordered

TINY_BITS, TINY_SECONDS = 32, 0.003
FIRST_LOOK_SECONDS = 0.03  # of an engine that often finishes before anything slower to start could help
DEEPENING_SECONDS = 1.0


def solve(problem: Problem, query: Query, settings: Settings, run: Run) -> Steps[Answer]:
    if is_tiny(problem, query):
        run.method = "search"
        counting = query._replace(with_count=query.task is Task.SUM)
        with closing(engine("search.engine")(problem, counting, settings, run)) as steps:
            if answer := (yield from within(steps, TINY_SECONDS)):
                return answer
    if query.with_count:  # what may be simplified differs, so the two are solved apart
        counted = yield from solve(problem, Query(Task.COUNT, query.over), settings, Run())
        answer = yield from solve(problem, query._replace(with_count=False), settings, run)
        return answer._replace(solutions=counted.solutions)
    if query.task is Task.COUNT and query.over is None and problem.sizes.max(initial=0) > 2:
        shared = settings._replace(memory_bytes=settings.memory_bytes // 8)
        listing = Contender("backtracking", partial(engine("backtrack.engine"), problem, query, shared), 1)
        rest = settings._replace(memory_bytes=settings.memory_bytes - shared.memory_bytes)
        others = Contender("", partial(solve_simplified, problem, query, rest), 0.5, FIRST_LOOK_SECONDS)
        return (yield from race([listing, others], run))
    return (yield from solve_simplified(problem, query, settings, run))


def is_tiny(problem: Problem, query: Query) -> bool:
    """Plain search is then over before the planner has loaded."""
    return query.task in (Task.SUM, Task.COUNT) and np.log2(problem.sizes).sum() <= TINY_BITS


def engine(module: str) -> Callable[..., Steps[Answer]]:
    """An engine that is imported only if it gets a turn."""

    def solve(*arguments: Any, **keywords: Any) -> Steps[Answer]:
        return (yield from import_module(f"aosolve.{module}").solve(*arguments, **keywords))

    return solve


def solve_simplified(problem: Problem, query: Query, settings: Settings, run: Run) -> Steps[Answer]:
    from aosolve.simplify.pipeline import simplify

    with run.phase("simplify"):
        reduction = simplify(problem, query)
    field = contenders(reduction.problem, reduction.query, reordered(settings, reduction.origin))
    return (yield from reduction.lifted(race(field, run)))


def contenders(problem: Problem, query: Query, settings: Settings) -> list[Contender]:
    from aosolve.queries.elimination import Elimination
    from aosolve.simplify.pipeline import is_formula

    sums, formula = query.task in (Task.SUM, Task.COUNT), is_formula(problem)
    if sums and formula and problem.sizes.max(initial=0) == 2:
        return [Contender("", partial(solve_formula, problem, query, settings), 1)]
    shared = settings._replace(memory_bytes=settings.memory_bytes // 3, threads=1)
    constrained = problem.clauses.number or problem.relations.number or not problem.tables.entries.all()
    field: list[Contender] = [Elimination(problem, query, settings)]
    if query.task is Task.MAXIMUM:
        field.append(
            Contender("branch and bound", partial(engine("search.branch_and_bound"), problem, query, shared), 0.5, 0.01)
        )
    elif constrained:
        field.append(Contender("search", partial(engine("search.engine"), problem, query, shared), 0.2, 0.02))
    if sums and constrained:
        field.append(Contender("", partial(solve_formula, problem, query, shared), 1 if formula else 0.2, 0.02))
    return field


def solve_formula(problem: Problem, query: Query, settings: Settings, run: Run) -> Steps[Answer]:
    """Encode and preprocess. Only if learning is not then quick is a SAT solver worth asking to simplify further."""
    from aosolve.queries.elimination import Elimination
    from aosolve.simplify.boolean import encode
    from aosolve.simplify.logic.pipeline import deepen, preprocess

    run.method, learn = "learning", engine("learn.engine")
    with run.phase("preprocess"):
        reduction = encode(problem, query)
        reduction = reduction.then((yield from preprocess(reduction.problem, reduction.query, settings)))
    with (
        run.phase("learning"),
        closing(learn(reduction.problem, reduction.query, reordered(settings, reduction.origin), run)) as steps,
    ):
        if answer := (yield from within(steps, FIRST_LOOK_SECONDS)):
            return reduction.lift(answer)
    with run.phase("preprocess"):
        reduction = reduction.then((yield from deepen(reduction.problem, reduction.query, settings, DEEPENING_SECONDS)))
    problem, query, settings = reduction.problem, reduction.query, reordered(settings, reduction.origin)
    field = [
        Contender("learning", partial(learn, problem, query, settings._replace(threads=1)), 1),
        Elimination(problem, query, settings, 0.5, 0.01),
    ]
    return (yield from reduction.lifted(race(field, run)))
