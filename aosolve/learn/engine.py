"""`ao-learn`: the weight and the number of solutions of a Boolean problem, plain or projected."""

from aosolve.engine import Answer, Query, Run, Settings, Steps, Task
from aosolve.errors import InputError
from aosolve.learn.counter import Counter
from aosolve.learn.formula import Formula
from aosolve.learn.guide import find_guide
from aosolve.learn.tuning import Tuning
from aosolve.model.problem import Problem
from aosolve.numbers.weight import ZERO

TUNED = Tuning()


def solve(problem: Problem, query: Query, settings: Settings, run: Run, tuning: Tuning = TUNED) -> Steps[Answer]:
    """The problem has two-state variables, clauses and tables of one variable: see `simplify.boolean.encode`."""
    if query.task not in (Task.SUM, Task.COUNT):
        raise InputError(f"ao-learn finds total weights and numbers of solutions, not {query.task.value}")
    formula, weight, count = Formula.of(problem, query), ZERO, 0
    if not formula.contradictory():
        guide = yield from find_guide(formula, settings, tuning)
        run.statistics["width"] = guide.width
        weight, count = yield from Counter(formula, guide, settings, tuning).count(run)
    return Answer(weight if formula.weighted else None, count if formula.counted else None)
