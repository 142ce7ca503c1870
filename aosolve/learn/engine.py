"""`ao-learn` on a Boolean problem: sums and counts, plain or projected; marginals, samples and the best assignment."""

from collections.abc import Callable
from contextlib import closing
from functools import partial

from aosolve.arrays import I32, owners, starts
from aosolve.core import budgets
from aosolve.core.circuit import Circuit
from aosolve.core.problem import Problem
from aosolve.core.query import Answer, Query, Task, union
from aosolve.core.run import Run
from aosolve.core.settings import Settings
from aosolve.core.steps import Steps, attempt, within
from aosolve.errors import InputError
from aosolve.learn.counter import Counter
from aosolve.learn.formula import WeightedFormula
from aosolve.learn.guide import find_guide
from aosolve.learn.tuning import Tuning
from aosolve.simplify.reduction import product

TUNED = Tuning()


def solve(problem: Problem, query: Query, settings: Settings, run: Run, tuning: Tuning = TUNED) -> Steps[Answer]:
    """The problem has two-state variables, clauses and tables of one variable: see `cnf.encoding.encode`."""
    if query.maximises and query.over is not None:
        raise InputError("ao-learn does not answer mmap; choose another algorithm")
    formula = WeightedFormula.of(problem, query)
    if formula.contradictory():
        return union([], query)
    guide = yield from find_guide(formula, settings, tuning)
    run.statistics["width"] = guide.width
    start = partial(Counter, formula.renumbered(guide.order), guide.priority, tuning=tuning)
    read = partial(_answer, order=guide.order, query=query, seed=settings.seed)
    picks = query.maximises or query.task is Task.SAMPLES  # what it picks must not depend on the threads
    answers = None
    if (settings.threads > 1 or settings.cluster) and not picks:
        answers = yield from attempt(_shared(start, read, query, settings, run))
    if not isinstance(answers, list):  # one counter may fit in the memory where several do not
        answers = [(yield from read((yield from counted(start(settings), run))))]
    first = answers[0]
    if first.assignment is not None:  # the search compared scaled weights
        entry = problem.tables.entry_start[:-1].copy()
        entry[owners(problem.tables.scope_start)] += first.assignment[problem.tables.scope]
        return Answer(product(problem.tables.entries[entry]), assignment=first.assignment)
    return union(answers, query)._replace(samples=first.samples)


def counted(counter: Counter, run: Run) -> Steps[Counter]:
    with closing(counter.count()) as job:
        for progress in job:
            run.statistics |= counter.statistics()
            yield progress
    run.statistics |= counter.statistics()
    return counter


def _shared(
    start: Callable[[Settings], Counter],
    read: Callable[[Counter], Steps[Answer]],
    query: Query,
    settings: Settings,
    run: Run,
) -> Steps[list[Answer]]:
    """The answers of parts that share no solution. A short count stays with the first counter."""
    first, answers = start(settings), []
    with closing(counted(first, run)) as job:
        if (yield from within(job, budgets.BEFORE_SPLITTING if settings.cluster else first.tuning.before_sharing)):
            return [(yield from read(first))]
        if settings.cluster:
            from aosolve.learn.cluster import Count, spread

            count = Count(partial(start, settings.on_worker(pool := settings.cluster())), read)
            return [(yield from spread(first, job, count, query, pool, run))]
        from aosolve.learn.crew import share_out

        for counter in (yield from share_out(first, job, run)):
            answers.append((yield from read(counter)))
    return answers


def _answer(counter: Counter, order: I32, query: Query, seed: int) -> Steps[Answer]:
    """Of the jobs that it has ended."""
    (weight, gate, count), found = counter.total(), Answer()
    if weight and counter.search.goal.recording:
        found = yield from _read_off(counter.search.goal.circuit, gate, order, query, seed)
    return found._replace(weight=weight, solutions=count)


def _read_off(circuit: Circuit, root: int, order: I32, query: Query, seed: int) -> Steps[Answer]:
    """The circuit has the variables in the guide's order, with the counter's own one first."""
    place = order.argsort()[1:]
    if query.task is Task.MARGINALS:
        return Answer(marginals=circuit.marginals(root).reshape(-1, 2)[place].ravel())
    number = query.samples if query.task is Task.SAMPLES else 1
    drawn = (yield from circuit.samples(root, starts([2] * len(order)), number, seed))[:, place]
    return Answer(samples=drawn) if query.task is Task.SAMPLES else Answer(assignment=drawn[0])
