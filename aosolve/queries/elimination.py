"""Planned elimination as a contender: it plans in turns, and runs only when it has the machine to itself."""

from aosolve.engine import Answer, Progress, Query, Run, Settings, Steps
from aosolve.model.problem import Problem
from aosolve.plan.planner import Planner
from aosolve.queries.race import Contender
from aosolve.simplify.pipeline import as_tables

TURN_SECONDS = 0.002


class Elimination(Contender):
    def __init__(self, problem: Problem, query: Query, settings: Settings, share: float = 1, entry: float = 0) -> None:
        self.problem, self.query, self.settings = problem, query, settings
        self.predicted: float | None = None
        self.settled = False
        super().__init__("elimination", self.solve, share, entry)

    @property
    def remaining(self) -> float | None:
        return self.predicted

    @property
    def leap(self) -> float | None:
        return self.remaining if self.settled else None

    def solve(self, run: Run) -> Steps[Answer]:
        from aosolve.eliminate import engine

        reduction = as_tables(self.problem, self.query)
        problem, query = reduction.problem, reduction.query
        planner = Planner(problem.sizes, problem.scopes(), query, self.settings._replace(order="minfill"))
        while not planner.settled:
            yield from planner.improve(TURN_SECONDS)
            self.predicted = planner.seconds
        self.settled, self.predicted, run.statistics["width"] = True, planner.best.seconds, planner.best.width
        yield Progress(0.0)
        return (yield from reduction.lifted(engine.solve(problem, query, self.settings, run, planner.best)))
