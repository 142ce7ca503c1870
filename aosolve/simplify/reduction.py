"""What every simplification returns, and the pieces that they build it from."""

from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple

import numpy as np

from aosolve.arrays import F64, I32, starts
from aosolve.engine import Answer, Query, Settings, Steps, Task
from aosolve.model.problem import Problem
from aosolve.model.tables import Tables
from aosolve.numbers.weight import ONE, Weight

NO_VARIABLES = np.empty(0, np.int32)
CONTRADICTION = Problem(NO_VARIABLES, Tables.of([((), np.zeros(()))]))


class Reduction(NamedTuple):
    """`lift` turns the answer of `query` on `problem` into that of the original query on the original problem.

    A problem found to have no solution becomes one with no variables and one empty-scope table that holds zero.
    """

    problem: Problem
    query: Query
    lift: Callable[[Answer], Answer]  # also takes unfinished answers, and scales their bound
    origin: I32  # each variable's number in the original problem, or -1 for a new one

    def then(self, step: "Reduction") -> "Reduction":
        """Followed by a reduction of this one's problem."""
        origin = step.origin.copy()
        origin[origin >= 0] = self.origin[origin[origin >= 0]]
        return Reduction(step.problem, step.query, lambda answer: self.lift(step.lift(answer)), origin)

    def lifted(self, steps: Steps[Answer]) -> Steps[Answer]:
        """An engine's run on the reduced problem, as a run on the original."""
        with closing(steps):
            try:
                while True:
                    progress = next(steps)
                    yield progress._replace(best=self.lift(progress.best)) if progress.best else progress
            except StopIteration as end:
                answer = end.value
        return self.lift(answer)

    def apply(self, step: Callable[[Problem, Query], "Reduction"]) -> "Reduction":
        """Followed by a step, unless no variable is left for it."""
        return self.then(step(self.problem, self.query)) if len(self.problem.sizes) else self

    def scaled(self, weight: Weight = ONE, count: int = 1) -> "Reduction":
        """With a constant factor taken out of the problem's weight, and one out of its number of solutions."""

        def scale(answer: Answer) -> Answer:
            return answer._replace(
                weight=None if answer.weight is None else answer.weight * weight,
                bound=None if answer.bound is None else answer.bound * weight,
                solutions=None if answer.solutions is None else answer.solutions * count,
            )

        return self._replace(lift=lambda answer: scale(self.lift(answer)))


def unchanged(problem: Problem, query: Query) -> Reduction:
    """For a problem that has the same variables and the same answer as the original."""
    return Reduction(problem, query, lambda answer: answer, np.arange(len(problem.sizes), dtype=np.int32))


def contradiction(query: Query) -> Reduction:
    """For a problem that has no solution."""

    def lift(answer: Answer) -> Answer:
        return answer._replace(marginals=None, assignment=None, samples=None)

    return Reduction(CONTRADICTION, query._replace(over=None), lift, NO_VARIABLES)


def extended(problem: Problem, query: Query, larger: Problem, asked: np.ndarray) -> Reduction:
    """For a problem with further variables after the original ones, which determine them in every solution.

    `asked` marks the new variables that the query's own variables alone determine.
    """
    n = len(problem.sizes)
    if query.over is not None and query.task is not Task.MARGINALS:
        query = query._replace(over=np.concatenate([query.over, n + asked.nonzero()[0]], dtype=np.int32))

    def lift(answer: Answer) -> Answer:
        return answer._replace(
            marginals=None if answer.marginals is None else answer.marginals[: starts(problem.sizes)[-1]],
            assignment=None if answer.assignment is None else answer.assignment[:n],
            samples=None if answer.samples is None else answer.samples[:, :n],
        )

    origin = np.arange(len(larger.sizes), dtype=np.int32)
    origin[n:] = -1
    return Reduction(larger, query, lift, origin)


def reordered(settings: Settings, origin: np.ndarray) -> Settings:
    """With a given order of the original variables made one of a reduced problem's. Those it leaves out go first."""
    if isinstance(order := settings.order, str):
        return settings
    rank = np.full(max(len(order), origin.max(initial=0) + 1) + 1, -1)
    rank[order] = np.arange(len(order))
    return settings._replace(order=rank[origin].argsort(kind="stable").astype(np.int32))


def asked_about(problem: Problem, query: Query) -> np.ndarray:
    """Marks the variables that the query is over."""
    asked = np.full(len(problem.sizes), query.over is None)
    if query.over is not None:
        asked[query.over] = True
    return asked


def is_projected(query: Query) -> bool:
    return query.over is not None and query.task in (Task.SUM, Task.COUNT)


def is_counted(query: Query) -> bool:
    return query.task is Task.COUNT or query.with_count


def product(factors: F64) -> Weight:
    """Of any number of floats, without underflow or overflow."""
    mantissas, exponents = np.frexp(factors)
    total = Weight(1, exponents.sum())
    for first in range(0, len(factors), 1000):  # a thousand mantissas cannot underflow
        total *= Weight(mantissas[first : first + 1000].prod())
    return total
