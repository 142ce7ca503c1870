"""Every query by elimination along a plan, with search over the variables that it conditions on."""

from functools import partial

from aosolve.core.problem import Problem
from aosolve.core.query import Answer, Query, Task
from aosolve.core.run import Run
from aosolve.core.settings import Settings
from aosolve.core.steps import Steps, portion
from aosolve.eliminate.layout import Layout, lay_out, with_layout
from aosolve.eliminate.machine import Machine, Means
from aosolve.eliminate.tally import Tally
from aosolve.numbers.weight import ZERO
from aosolve.plan.contraction import Plan


def solve(problem: Problem, query: Query, settings: Settings, run: Run, plan: Plan) -> Steps[Answer]:
    """For a problem of tables only."""
    if query.with_count and query.is_weighted:
        answer = yield from portion(solve(problem, query._replace(with_count=False), settings, run, plan), 0, 1, 3)
        counted = yield from portion(solve(problem, Query(Task.COUNT, query.over), settings, run, plan), 1, 3, 3)
        return answer._replace(solutions=counted.solutions)
    if plan.stretches:
        from aosolve.eliminate.stretches import Passes

        passes = Passes(problem, query, settings, run, plan)
        return (yield from passes.answer()) if query.is_weighted else Answer(solutions=(yield from passes.count()))
    if query.is_weighted:
        return (yield from _eliminate(problem, query, settings, run, plan))[1]
    return Answer(solutions=(yield from _count(problem, query, settings, run, plan)))


def _count(problem: Problem, query: Query, settings: Settings, run: Run, plan: Plan) -> Steps[int]:
    """How many residues it takes is known only after the float sum, so that is reported as a tenth of the job."""
    from aosolve.eliminate.counting import ResidueCounter

    layout, answer = yield from portion(_eliminate(problem, query, settings, run, plan), 0, 1, 10)
    return (yield from portion(ResidueCounter(layout, settings.threads, run).count(answer.weight or ZERO), 1, 10, 10))


def _eliminate(
    problem: Problem, query: Query, settings: Settings, run: Run, plan: Plan
) -> Steps[tuple[Layout, Answer]]:
    def job(layout: Layout, means: Means) -> Steps[tuple[Layout, Answer]]:
        machine = Machine(layout.program, layout.ports(query.task), means, run)
        return layout, (yield from Tally(layout, query, settings.seed).answer(machine))

    lay = partial(lay_out, problem, query, plan)
    return with_layout(lay, settings.memory_bytes, query.task, settings.threads, job)
