"""`auto`: simplify, then let the engines that suit the problem's structure race."""

import math
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from aosolve.engine import Answer, Query, Run, Settings, Steps, Task, within
from aosolve.model.problem import Problem
from aosolve.queries.race import Contender, race
from aosolve.simplify.reduction import reordered

TINY_BITS, TINY_SECONDS = 32, 0.003


def solve(problem: Problem, query: Query, settings: Settings, run: Run) -> Steps[Answer]:
    if is_tiny(problem, query):
        run.method = "search"
        counting = query._replace(with_count=query.task is Task.SUM)
        steps = engine("search.engine")(problem, counting, settings, run)
        if answer := (yield from within(steps, TINY_SECONDS)):
            return answer
        steps.close()
    if query.with_count:  # what may be simplified differs, so the two are solved apart
        counted = yield from solve(problem, Query(Task.COUNT, query.over), settings, Run())
        answer = yield from solve(problem, query._replace(with_count=False), settings, run)
        return answer._replace(solutions=counted.solutions)
    from aosolve.simplify.pipeline import simplify

    with run.phase("simplify"):
        reduction = simplify(problem, query)
    field = contenders(reduction.problem, reduction.query, reordered(settings, reduction.origin))
    return (yield from reduction.lifted(race(field, run)))


def is_tiny(problem: Problem, query: Query) -> bool:
    """Plain search is then over before the planner has loaded."""
    return query.task in (Task.SUM, Task.COUNT) and np.log2(problem.sizes).sum() <= TINY_BITS


def engine(module: str) -> Callable[..., Steps[Answer]]:
    """An engine that is imported only if it gets a turn."""

    def solve(*arguments: Any, **keywords: Any) -> Steps[Answer]:
        return (yield from import_module(f"aosolve.{module}").solve(*arguments, **keywords))

    return solve


def contenders(problem: Problem, query: Query, settings: Settings) -> list[Contender]:
    from aosolve.queries.elimination import Elimination

    shared = settings._replace(memory_bytes=settings.memory_bytes // 3, threads=1)
    field: list[Contender] = [Elimination(problem, query, settings)]
    field.append(Contender("search", partial(engine("search.engine"), problem, query, shared), 0.2, 0.02))
    if query.task in (Task.SUM, Task.COUNT):
        field.append(Contender("learning", partial(engine("queries.learning"), problem, query, shared), 0.5, 0.02))
    return field


class Forecast(NamedTuple):
    method: str
    seconds: float | None
    bytes: float | None


def forecast(problem: Problem, query: Query, settings: Settings) -> Steps[Forecast]:
    yield from ()
    return Forecast("", math.inf, 0)
