"""What an engine is asked, and what it answers."""

from collections.abc import Callable
from enum import Enum
from typing import NamedTuple

from aosolve.arrays import F64, I32
from aosolve.numbers.weight import ZERO, Weight


class Task(Enum):
    SUM = "the total weight"
    COUNT = "the number of solutions"
    MARGINALS = "the total weight, and each state's share of it"
    MAXIMUM = "the best assignment, and its weight"
    SAMPLES = "the total weight, and solutions drawn independently in proportion to their weight"


class Query(NamedTuple):
    """`over` is None for all the variables. Otherwise, by task:

    - SUM, COUNT: project onto these. Each assignment of them that extends to a solution counts once, and weighs
      the product of the tables that lie wholly within them; other tables act only through their zeros.
    - MARGINALS: the others need not be computed.
    - MAXIMUM: maximise over these, after summing over the others.

    Code that only passes a query on goes by the properties below, and does not name the tasks.
    """

    task: Task
    over: I32 | None = None
    with_count: bool = False  # a SUM that also counts the solutions
    samples: int = 0
    projects: bool = False  # MARGINALS and SAMPLES are of the projection onto `over`, as a SUM is

    @property
    def is_total(self) -> bool:
        """The answer is a number alone, and says nothing of any variable."""
        return self.task in (Task.SUM, Task.COUNT)

    @property
    def is_projected(self) -> bool:
        return self.over is not None and (self.is_total or self.projects)

    @property
    def is_counted(self) -> bool:
        return self.task is Task.COUNT or self.with_count

    @property
    def is_weighted(self) -> bool:
        return self.task is not Task.COUNT

    @property
    def maximises(self) -> bool:
        return self.task is Task.MAXIMUM

    @property
    def outermost(self) -> I32 | None:
        """The variables that are searched first and eliminated last: those of a partial maximum or a projection."""
        return self.over if self.is_projected or self.maximises else None


class Answer(NamedTuple):
    """Where the weight is zero there are no marginals, assignment or samples."""

    weight: Weight | None = None  # None for a COUNT, and for samples that were drawn without summing
    solutions: int | None = None
    marginals: F64 | None = None  # laid out by Problem.state_start; see `numbers.shares`
    assignment: I32 | None = None  # one state a variable; meaningless for those that were summed over
    samples: I32 | None = None  # one row a sample

    def scaled(self, times: int) -> "Answer":
        weight = None if self.weight is None else self.weight * Weight.of(times)
        return self._replace(weight=weight, solutions=None if self.solutions is None else self.solutions * times)

    def translated(self, states: Callable[[I32], I32 | None], shares: Callable[[F64], F64 | None]) -> "Answer":
        """In terms of other variables. `states` takes any array whose last axis is the variables."""
        return self._replace(
            marginals=None if self.marginals is None else shares(self.marginals),
            assignment=None if self.assignment is None else states(self.assignment),
            samples=None if self.samples is None else states(self.samples),
        )


def union(answers: list[Answer], query: Query) -> Answer:
    """Of parts that share no solution. They are added in this order, on which the last digits depend."""
    weight, marginals = ZERO, None
    for part, _, shares, *_ in answers:
        before, weight = weight, weight + (part or ZERO)
        if part and shares is not None and marginals is not None:
            from aosolve.numbers.shares import blend

            blend(marginals, before / weight, shares, part / weight)
        elif part:
            marginals = shares
    count = sum(answer.solutions or 0 for answer in answers) if query.is_counted else None
    return Answer(weight if query.is_weighted else None, count, marginals)
