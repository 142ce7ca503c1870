"""`ao-learn` on any problem: encode it as a formula, and count that."""

from aosolve.cnf.encoding import encode
from aosolve.core.problem import Problem
from aosolve.core.query import Answer, Query
from aosolve.core.run import Run
from aosolve.core.settings import Settings
from aosolve.core.steps import Steps
from aosolve.learn import engine
from aosolve.simplify.reduction import reordered


def solve(problem: Problem, query: Query, settings: Settings, run: Run) -> Steps[Answer]:
    with run.phase("encode"):
        formula = encode(problem, query)
    with run.phase("search"):
        steps = engine.solve(formula.problem, formula.query, reordered(settings, formula.origin), run)
        return (yield from formula.lifted(steps))
