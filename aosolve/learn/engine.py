"""`ao-learn` on a Boolean problem: sums and counts, plain or projected; marginals, samples and the best assignment."""

from collections.abc import Callable
from contextlib import closing
from functools import partial

from aosolve.arrays import I32, owners, starts
from aosolve.core.circuit import Circuit
from aosolve.core.problem import Problem
from aosolve.core.query import Answer, Query, Task, union
from aosolve.core.run import Run
from aosolve.core.settings import Settings
from aosolve.core.steps import Steps, attempt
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
    formula, answers = WeightedFormula.of(problem, query), []
    if not formula.contradictory():
        guide = yield from find_guide(formula, settings, tuning)
        run.statistics["width"] = guide.width
        start = partial(Counter, formula.renumbered(guide.order), guide.priority, settings, tuning)
        picks = query.maximises or query.task is Task.SAMPLES  # what it picks must not depend on the threads
        for counter in (yield from _shared_or_alone(start, run, settings.threads > 1 and not picks)):
            (weight, gate, count), found = counter.total(), Answer()
            if weight and counter.search.goal.recording:
                found = yield from _read_off(counter.search.goal.circuit, gate, guide.order, query, settings.seed)
            answers.append(found._replace(weight=weight, solutions=count))
    first = answers[0] if answers else Answer()
    if first.assignment is not None:  # the search compared scaled weights
        entry = problem.tables.entry_start[:-1].copy()
        entry[owners(problem.tables.scope_start)] += first.assignment[problem.tables.scope]
        return Answer(product(problem.tables.entries[entry]), assignment=first.assignment)
    return union(answers, query)._replace(samples=first.samples)


def _shared_or_alone(start: Callable[[], Counter], run: Run, may_share: bool) -> Steps[list[Counter]]:
    """One counter may fit in the memory where several do not."""
    if may_share and isinstance(crew := (yield from attempt(counted(start(), run, True))), list):
        return crew
    return (yield from counted(start(), run, False))


def counted(first: Counter, run: Run, may_share: bool) -> Steps[list[Counter]]:
    """The counters whose totals add up to the whole."""
    with closing(first.count()) as job:
        spent = 0.0
        for progress in job:
            run.statistics |= first.statistics()
            yield progress
            if may_share and (spent := spent + progress.work) >= first.tuning.before_sharing:
                from aosolve.learn.crew import share_out

                return (yield from share_out(first, job, run))
    run.statistics |= first.statistics()
    return [first]


def _read_off(circuit: Circuit, root: int, order: I32, query: Query, seed: int) -> Steps[Answer]:
    """The circuit has the variables in the guide's order, with the counter's own one first."""
    place = order.argsort()[1:]
    if query.task is Task.MARGINALS:
        return Answer(marginals=circuit.marginals(root).reshape(-1, 2)[place].ravel())
    number = query.samples if query.task is Task.SAMPLES else 1
    drawn = (yield from circuit.samples(root, starts([2] * len(order)), number, seed))[:, place]
    return Answer(samples=drawn) if query.task is Task.SAMPLES else Answer(assignment=drawn[0])
