"""`ao-learn` on any problem: encode it as a formula, and count that."""

from functools import partial

from aosolve.engine import Answer, Query, Run, Settings, Steps
from aosolve.learn import engine
from aosolve.model.problem import Problem
from aosolve.simplify.boolean import encode
from aosolve.simplify.reduction import reordered


def solve(problem: Problem, query: Query, settings: Settings, run: Run) -> Steps[Answer]:
    with run.phase("encode"):
        formula = encode(problem, query)
    count = engine.solve
    if settings.threads > 1:
        from aosolve.queries import split

        count = partial(split.solve, engine.solve)
    with run.phase("search"):
        return (
            yield from formula.lifted(count(formula.problem, formula.query, reordered(settings, formula.origin), run))
        )
