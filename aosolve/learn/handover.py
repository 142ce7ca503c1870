"""Narrow components go to elimination.

Search is given a component first. Once it has spent long on one, that is planned, and it is eliminated if the plan
costs less than the component already has. The components around it are then offered in turn, until one is too wide.
"""

import numpy as np

from aosolve.arrays import I32, I64, select, starts
from aosolve.core import costs
from aosolve.core.clauses import Clauses
from aosolve.core.problem import Problem
from aosolve.core.query import Answer, Query, Task
from aosolve.core.settings import Settings
from aosolve.core.steps import Progress, Steps, attempt, relayed
from aosolve.core.tables import Tables
from aosolve.learn import cache, values
from aosolve.learn.components import PAIRS, shape
from aosolve.learn.formula import WeightedFormula
from aosolve.learn.search import FORCED, SECOND, UNSPLIT, ComponentSearch, Tally
from aosolve.numbers.weight import ONE, ZERO, Weight

PLANNING_SHARE = 0.1  # of the time that search has spent on the component


def hand_over(search: ComponentSearch, formula: WeightedFormula, settings: Settings, least_steps: int) -> Steps[bool]:
    """Offer the smallest component that has taken at least that many steps. Returns whether it was eliminated."""
    frames, tally = search.frames, search.tally
    if frames.child[tally.depth] == UNSPLIT and frames.branch[tally.depth] == FORCED:
        return False  # nothing on the trail is its own yet
    ages = tally.steps - frames.began[1 : (tally.hidden or tally.depth) + 1]
    depth = int(np.count_nonzero(ages >= least_steps))
    if depth <= max(tally.shared, 0) or formula.weights.exponent.any():
        return False
    problem, over = _residual(search.stack[frames.component[depth] :], formula, search.graph.variable_words)
    settings, seconds = settings._replace(order="minfill"), float(ages[depth - 1]) * costs.Learning.STEP
    if costs.Learning.HANDOVER_LITERAL * len(problem.clauses.var) > max(seconds, costs.Learning.HANDOVER):
        return False
    weight: Weight | None = ONE
    count: int | None = 0
    if formula.weighted:
        weight = (yield from _charged(_eliminate(problem, Query(Task.SUM, over), settings, seconds), tally)).weight
    if formula.counted and weight:
        count = (yield from _charged(_eliminate(problem, Query(Task.COUNT, over), settings, seconds), tally)).solutions
    if not weight or count is None or (formula.counted and count == 0):
        return False  # only a conflict may end a component without solutions
    if depth <= tally.shared:
        return False  # another counter has taken a part of it meanwhile
    _settle(search, depth, weight, count)
    return True


def _residual(component: I64, formula: WeightedFormula, variable_words: int) -> tuple[Problem, I32 | None]:
    """The component as a problem of its own, and its shown variables unless all are."""
    word, bits = component[PAIRS : shape(component).extent].reshape(-1, 2).T
    pair, bit = np.nonzero(bits[:, None] >> np.arange(64) & 1)
    variables, longer = np.split(64 * word[pair] + bit, [shape(component).variables])
    number = np.full(formula.variables, -1, np.int32)
    number[variables] = np.arange(len(variables))
    pairs = formula.split()[0]
    binary = np.flatnonzero((number[pairs >> 1] >= 0).all(axis=1))
    start, places = select(formula.start, np.append(binary, longer - 64 * variable_words + len(pairs)))
    literals = formula.literals[places]
    is_open = number[literals >> 1] >= 0
    clauses = Clauses.boolean(starts(is_open)[start], number[literals[is_open] >> 1], literals[is_open] & 1)
    shown = np.flatnonzero(formula.shown[variables]).astype(np.int32)
    weights = formula.weights.mantissa.reshape(-1, 2)[variables]
    weighed = np.flatnonzero((weights != 1).any(axis=1)).astype(np.int32)
    each = np.arange(len(weighed) + 1)
    tables = Tables(each, weighed, 2 * each, weights[weighed].ravel())
    over = shown if len(shown) < len(variables) else None
    return Problem(np.full(len(variables), 2, np.int32), tables, clauses), over


def _eliminate(problem: Problem, query: Query, settings: Settings, seconds: float) -> Steps[Answer]:
    """An empty answer if it would take longer than `seconds`."""
    from aosolve.eliminate.planned import solve_if_quick

    yield Progress(costs.Learning.HANDOVER + costs.Learning.HANDOVER_LITERAL * len(problem.clauses.var))
    most = max(seconds, costs.Learning.HANDOVER)
    return (yield from solve_if_quick(problem, query, settings, most, PLANNING_SHARE * seconds)) or Answer()


def _charged(steps: Steps[Answer], tally: Tally) -> Steps[Answer]:
    """The same steps, with their work added to the age of every open component. At a limit the answer is empty."""

    def charge(progress: Progress) -> Progress:
        tally.steps += int(progress.work / costs.Learning.STEP)
        return Progress(progress.work)

    answer = yield from attempt(relayed(steps, charge))
    return answer if isinstance(answer, Answer) else Answer()


def _settle(search: ComponentSearch, depth: int, weight: Weight, count: int) -> None:
    """Abandon the search of a frame, and leave it at the end of its last branch with this value.

    The cache keeps what was counted in branches that are known to have a solution: those whose last part has come to
    a second branch.
    """
    frames, trail, tally = search.frames, search.trail, search.tally
    sound = last = depth
    while last < (tally.hidden or tally.depth) and frames.child[last] == frames.end[last]:
        last += 1
        sound = last if frames.branch[last] == SECOND else sound
    cache.withdraw(search.cache, frames.cache_mark[sound])
    values.write(search.stack[frames.total[depth] :], ZERO, 0)
    values.write(search.stack[frames.product[depth] :], weight, count)
    if frames.branch[depth] != FORCED:
        frames.branch[depth] = SECOND
    trail.state.level = trail.level[trail.literals[frames.trail_mark[depth]] >> 1]
    frames.child[depth] = frames.end[depth] = frames.product[depth] + values.size(search.stack[frames.product[depth] :])
    tally.depth, tally.hidden = depth, 0
