"""`ao-learn` on a Boolean problem: sums and counts, plain or projected; marginals, samples and the best assignment."""

from collections.abc import Callable
from contextlib import closing
from functools import partial

from aosolve.arrays import I32, owners, starts
from aosolve.core import budgets
from aosolve.core.circuit import Circuit
from aosolve.core.problem import Problem
from aosolve.core.query import Answer, Query, Task, union
from aosolve.core.run import Run, combined_statistics
from aosolve.core.settings import Settings
from aosolve.core.steps import Progress, Steps, attempt, relayed, within
from aosolve.errors import InputError
from aosolve.learn.counter import Counter
from aosolve.learn.formula import WeightedFormula
from aosolve.learn.guide import find_guide
from aosolve.learn.tuning import Tuning
from aosolve.numbers.weight import ONE
from aosolve.simplify.parts import disjoint_parts
from aosolve.simplify.reduction import Reduction, product, reordered

TUNED = Tuning()


def solve(problem: Problem, query: Query, settings: Settings, run: Run, tuning: Tuning = TUNED) -> Steps[Answer]:
    """The problem has two-state variables, clauses and tables of one variable: see `cnf.encoding.encode`."""
    if query.maximises and query.over is not None:
        raise InputError("ao-learn does not answer mmap; choose another algorithm")
    if query.is_total and (settings.threads > 1 or settings.cluster):
        return (yield from _part_by_part(disjoint_parts(problem, query, tuning.least_part), settings, run, tuning))
    return (yield from _whole(problem, query, settings, run, tuning))


def _part_by_part(parts: list[Reduction], settings: Settings, run: Run, tuning: Tuning) -> Steps[Answer]:
    """Whoever took a branch of one part would otherwise count all the other parts again."""
    weight, count, runs = ONE, 1, list[Run]()

    def noted(progress: Progress) -> Progress:
        run.statistics.update(combined_statistics([each.statistics for each in runs]))
        done = progress.done and (len(runs) - 1 + progress.done) / len(parts)
        return Progress(progress.work, done, progress.unproved if len(runs) == len(parts) else None)

    for part in parts:
        runs.append(Run())
        steps = _whole(part.problem, part.query, reordered(settings, part.origin), runs[-1], tuning)
        answer = yield from relayed(part.scaled(weight, count).lifted(steps), noted)
        yield noted(Progress(0.0))
        if not (answer.weight or answer.solutions):
            break
        weight, count = answer.weight or ONE, answer.solutions or 1
    return answer


def _whole(problem: Problem, query: Query, settings: Settings, run: Run, tuning: Tuning) -> Steps[Answer]:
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

            return [(yield from spread(first, job, Count(start, read), query, settings.cluster(), run))]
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
