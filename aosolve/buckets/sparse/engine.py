"""Every query by elimination on relations, along a plan that conditions on nothing."""

import numpy as np

from aosolve.buckets.sparse import joins, terms
from aosolve.buckets.sparse.joins import Fields, Pass, Rows
from aosolve.core import costs
from aosolve.core.problem import Problem
from aosolve.core.query import Answer, Query, Task
from aosolve.core.run import Run
from aosolve.core.settings import Settings, format_bytes, require_memory
from aosolve.core.steps import Progress, Steps
from aosolve.eliminate.steps import MAX, SUM, UNIT
from aosolve.eliminate.tree import FIRST, SECOND, Outline, grow_tree
from aosolve.errors import Stopped
from aosolve.numbers.weight import ZERO, Weight
from aosolve.plan.contraction import Plan
from aosolve.simplify.recode import weighing_tables
from aosolve.simplify.tabulate import tabulate

_LEAST_ROWS, _MOST_ROWS, _GROWTH = 2048, 1 << 29, 8
_WORKING_BYTES = 100  # for each recorded term, in the passes that read them


def solve(problem: Problem, query: Query, settings: Settings, run: Run, plan: Plan) -> Steps[Answer]:
    """There must be a table, and every variable must be in a scope. The plan's leaves are `Problem.scopes`."""
    if query.task is Task.COUNT:
        return Answer(solutions=(yield from _count(problem, query, settings, run, plan)))
    work, fields = _prepare(problem, query, settings, plan)
    weight, rows = yield from _forward(work, fields, query.task is not Task.SUM, settings, run)
    answer = Answer(weight)
    if weight and query.task is Task.MARGINALS:
        answer = Answer(weight, marginals=(yield from terms.marginals(work, fields, rows)))
    elif weight and query.maximises:
        answer = Answer(weight, assignment=(yield from terms.trace(work, fields, rows, 1, settings.seed))[0])
    elif weight and query.task is Task.SAMPLES:
        answer = Answer(weight, samples=(yield from terms.trace(work, fields, rows, query.samples, settings.seed)))
    del rows
    if query.with_count:
        answer = answer._replace(solutions=(yield from _count(problem, query, settings, run, plan)))
    return answer


def _count(problem: Problem, query: Query, settings: Settings, run: Run, plan: Plan) -> Steps[int]:
    """Below 2**53, every number that went into the float is a smaller whole number, and so exact."""
    indicators = problem.tables.indicators()
    work, fields = _prepare(problem._replace(tables=indicators), query, settings, plan)
    estimate = (yield from _forward(work, fields, False, settings, run))[0]
    if estimate.exponent <= 53:
        return int(float(estimate))
    _, rows = yield from _forward(work, fields, True, settings, run)
    require_memory(3 * (work.end - work.first).max() * (estimate.exponent / 7), settings, "exact counting on relations")
    return (yield from terms.exact_count(work, rows))


def _prepare(problem: Problem, query: Query, settings: Settings, plan: Plan) -> tuple[Pass, Fields]:
    sizes, scopes, last = problem.sizes, problem.scopes(), query.outermost
    phase = np.full(len(sizes), FIRST, np.uint8)
    phase[slice(None) if last is None else last] = SECOND
    pairs = np.column_stack([plan.left, plan.right]).ravel()
    algebras = (SUM, MAX) if query.maximises else (MAX, SUM)
    tree = grow_tree(Outline(sizes, scopes, pairs, phase, algebras))
    tables = tabulate(Problem(sizes, weighing_tables(problem, query), problem.clauses), settings).tables
    first, end, terms_end = np.zeros((3, len(tree.entries)), np.int64)
    batch = np.empty(3 * joins.BATCH, np.int64)
    work = Pass(tree.steps, tables, problem.relations, first, end, terms_end, joins.Cursor(), batch)
    return work, joins.lay_fields(tree.steps, tree.rank, tree.sizes)


def _forward(work: Pass, fields: Fields, with_terms: bool, settings: Settings, run: Run) -> Steps[tuple[Weight, Rows]]:
    """The sizes of the relations are not known in advance, so the room for them grows up to the memory limit."""
    words, statistics = fields.words, run.statistics
    row_bytes = (Rows.bytes_each(words, with_terms) + _WORKING_BYTES * with_terms) * (1 + 1 / _GROWTH)
    rooms = [min(max(int(settings.memory_bytes / row_bytes), _LEAST_ROWS), _MOST_ROWS)]
    while rooms[-1] >= _GROWTH * _LEAST_ROWS:
        rooms.append(rooms[-1] // _GROWTH)
    rows = Rows.room(rooms.pop(), words, with_terms)
    rows.key[:words], rows.mantissa[0], rows.exponent[0], work.end[UNIT], work.at.step = 0, 1.0, 0, 1, UNIT + 1
    while True:
        work.at.visits = 0
        outcome, step = joins.advance(work, fields, rows), int(work.at.step)
        statistics["multiplications"] = int(work.terms_end[step - 1])
        statistics["table_entries"] = int((work.end[:step] - work.first[:step]).sum())
        yield Progress(costs.Sparse.CALL + costs.Sparse.VISIT * int(work.at.visits), step / len(work.end))
        if outcome == joins.DONE:
            root = work.first[-1]
            return (Weight(rows.mantissa[root], rows.exponent[root]) if root < work.end[-1] else ZERO), rows
        if outcome == joins.FULL:
            if not rooms:
                raise Stopped(
                    "memory_limit",
                    f"elimination on relations needs room for more than {len(rows.mantissa):,} tuples, "
                    f"and {format_bytes(settings.memory_bytes)} of memory is available",
                )
            rows = _moved(rows, Rows.room(rooms.pop(), words, with_terms))


def _moved(old: Rows, new: Rows) -> Rows:
    for source, target in (
        (old.key, new.key),
        (old.mantissa, new.mantissa),
        (old.exponent, new.exponent),
        (old.terms, new.terms),
    ):
        target[: len(source)] = source
    return new
