"""Planned elimination as a contender: it plans in turns, and runs only when it has the machine to itself."""

import math
from typing import TYPE_CHECKING

from aosolve.auto import policy
from aosolve.auto.race import Contender
from aosolve.core import budgets, costs
from aosolve.core.query import Answer
from aosolve.core.run import Run
from aosolve.core.settings import Settings
from aosolve.core.steps import Progress, Steps
from aosolve.plan.contraction import Plan
from aosolve.plan.planner import Planner
from aosolve.simplify.pipeline import as_tables
from aosolve.simplify.reduction import Reduction, reordered

if TYPE_CHECKING:
    from aosolve.core.pool import Pool


class Elimination(Contender):
    def __init__(self, reduction: Reduction, settings: Settings, share: float = 1.0) -> None:
        self.reduction, self.settings = reduction, settings
        self.predicted: float | None = None
        self.plan: Plan | None = None
        self.pool: Pool | None = None  # the cluster, if the plan is for it
        super().__init__("elimination", self.solve, share)

    @property
    def remaining(self) -> float | None:
        return self.predicted if self.plan or self.spent > policy.ANNEALED_SECONDS else None

    @property
    def is_hopeless(self) -> bool:
        return (self.remaining or 0) > policy.HORIZON * self.spent

    @property
    def leap(self) -> float | None:
        return self.plan and self.plan.seconds

    def planner(self) -> Steps[Planner]:
        seconds = costs.Elimination.TABULATED_LITERAL * len(self.reduction.problem.clauses.var)
        ahead = 1.0 if self.reduction.query.is_projected else policy.PAID_AHEAD
        yield Progress(ahead * seconds)  # it is one long step, which the others may make needless
        self.reduction = self.reduction.then(as_tables(self.reduction.problem, self.reduction.query, self.settings))
        yield Progress((1 - ahead) * seconds)
        problem, query = self.reduction.problem, self.reduction.query
        return Planner(problem.sizes, problem.scopes(), query, reordered(self.settings, self.reduction.origin))

    def planning(self) -> Steps[Plan]:
        planner = yield from self.planner()
        while not planner.settled:
            yield from planner.improve(policy.PLANNING_TURN_SECONDS)
            if self.settings.cluster and planner.spent > policy.PLANNING_FOR_CLUSTER:
                planner.repeats = 1 / self.settings.cluster().slots()
            self.predicted = planner.seconds * planner.repeats
        if self.settings.cluster and budgets.BEFORE_SPLITTING < planner.best.seconds / 2 < math.inf:
            return (yield from self.for_cluster(planner, self.settings.cluster()))
        return planner.best

    def for_cluster(self, planner: Planner, pool: "Pool") -> Steps[Plan]:
        """The plan that this machine would run stays, if the workers would not beat it."""
        from aosolve.parallel.branches import JOBS_PER_SLOT, dividing

        if not (plan := (yield from planner.in_jobs(JOBS_PER_SLOT * pool.slots(), pool.memory_bytes()))):
            return planner.best
        problem, query = self.reduction.problem, self.reduction.query
        at_once = min(pool.slots(), math.prod(problem.sizes[dividing(problem, query, plan)].tolist()))
        if plan.seconds / at_once >= planner.best.seconds:
            return planner.best
        self.pool = pool
        return plan._replace(seconds=plan.seconds / at_once)

    def solve(self, run: Run) -> Steps[Answer]:
        self.plan = plan = yield from self.planning()
        self.predicted = plan.seconds
        if plan.seconds < math.inf:
            run.statistics["width"] = plan.width
        yield Progress(0.0)
        problem, query = self.reduction.problem, self.reduction.query
        if self.pool:
            from aosolve.parallel import branches

            return (
                yield from self.reduction.lifted(branches.solve(problem, query, self.settings, run, plan, self.pool))
            )
        from aosolve.eliminate import engine

        return (yield from self.reduction.lifted(engine.solve(problem, query, self.settings, run, plan)))
