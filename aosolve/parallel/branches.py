"""An elimination on a cluster. Each job runs the one plan on its own share of the conditioned branches."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from aosolve.arrays import U8, owners
from aosolve.core.pool import Pool
from aosolve.core.problem import Problem
from aosolve.core.query import Answer, Query
from aosolve.core.run import Run
from aosolve.core.settings import Settings
from aosolve.core.steps import Steps
from aosolve.eliminate import engine
from aosolve.parallel.split import gather, refined, splittable
from aosolve.plan.contraction import Plan
from aosolve.simplify.propagate import Propagator
from aosolve.simplify.reduction import Reduction, unchanged

JOBS_PER_SLOT = 4  # branches cost much the same, and each job repeats what they share


def solve(problem: Problem, query: Query, settings: Settings, run: Run, plan: Plan, pool: Pool) -> Steps[Answer]:
    propagator, wanted = Propagator(problem), JOBS_PER_SLOT * pool.slots()
    domains = [alive for alive in [propagator.all_states()] if propagator.propagate(alive)]
    fixed = []
    for v in dividing(problem, query, plan):
        if 0 < len(domains) < wanted:
            domains = yield from refined(problem, propagator, domains, v, wanted)
            fixed.append(v)

    def parts() -> Iterator[tuple[Reduction, Settings]]:
        for alive in domains:
            yield unchanged(_masked(problem, alive, fixed), query), settings

    return (yield from gather(pool, partial(engine.solve, plan=plan), parts(), len(domains), query, run))


def dividing(problem: Problem, query: Query, plan: Plan) -> list[int]:
    """The variables by whose states the plan can be divided into jobs."""
    return list(map(int, plan.conditioned[splittable(problem, query)[plan.conditioned]]))


def _masked(problem: Problem, alive: U8, variables: list[int]) -> Problem:
    """With zeros at their dead states. The scopes stay, so that the plan still fits, and its search skips the zeros."""
    tables, start = problem.tables._replace(entries=problem.tables.entries.copy()), problem.state_start()
    for v in variables:
        t = int(owners(tables.scope_start)[np.argmax(tables.scope == v)])
        scope = tables.scope_of(t)
        stride = int(problem.sizes[scope[np.argmax(scope == v) + 1 :]].prod())
        tables.entries_of(t).reshape(-1, problem.sizes[v], stride)[:, alive[start[v] : start[v + 1]] == 0] = 0
    return problem._replace(tables=tables)
