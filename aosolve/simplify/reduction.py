"""What every simplification returns."""

from collections.abc import Callable
from typing import NamedTuple

from aosolve.arrays import I32
from aosolve.engine import Answer, Query
from aosolve.model.problem import Problem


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
