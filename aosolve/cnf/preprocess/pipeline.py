"""The order and the budgets of the preprocessing. Both functions take a problem from `cnf.encoding.encode`."""

from collections.abc import Callable, Sequence
from functools import partial

from aosolve.cnf.preprocess.probing import probe, vivify
from aosolve.cnf.preprocess.resolution import Bounds, eliminate
from aosolve.core import budgets, costs
from aosolve.core.problem import Problem
from aosolve.core.query import Query
from aosolve.core.settings import Settings
from aosolve.core.steps import Progress, Steps
from aosolve.simplify.evidence import absorb
from aosolve.simplify.pipeline import drop_unmentioned, make_consistent
from aosolve.simplify.reduction import Reduction

Stage = Callable[[Problem, Query], Steps[Reduction]]

BOUNDS = Bounds(growth=8, length=12)
LEAST_GAIN = 0.04
FURTHER_GROWTH, MOST_FURTHER_LITERALS, PATIENCE = (16, 64, 256), 20_000, 1.1


def preprocess(problem: Problem, query: Query, settings: Settings) -> Steps[Reduction]:
    """The stages that need no SAT solver. Their work is bounded in proportion to the size of the formula."""
    reduction = absorb(problem, query).apply(make_consistent)
    reduction = yield from _rounds(reduction, _quick_stages(problem), budgets.PREPROCESSING_HORIZON)
    return _tidied(reduction)


def deepen(problem: Problem, query: Query, settings: Settings, work_seconds: float) -> Steps[Reduction]:
    """After `preprocess`: the stages that ask a SAT solver, for up to about so much work."""
    from aosolve.cnf.preprocess.sweeping import eliminate_defined, show_defined, sweep

    quick = _quick_stages(problem)
    reduction = absorb(problem, query).apply(make_consistent)
    for stage, share in ((sweep, 0.5), (show_defined, 0.25), (partial(eliminate_defined, bounds=BOUNDS), 0.25)):
        before = _extent(reduction)
        reduction = yield from _in_turn(reduction, [partial(stage, work_seconds=share * work_seconds)])
        if _extent(reduction) != before:
            reduction = yield from _rounds(reduction, quick, budgets.PREPROCESSING_HORIZON + work_seconds / 10)
    return (yield from _resolve_further(_tidied(reduction)))


def _resolve_further(best: Reduction) -> Steps[Reduction]:
    """A search may branch on hidden variables only last, so it is worth many more clauses to be rid of them."""
    trial = best
    for growth in FURTHER_GROWTH:
        if _burden(trial) >= PATIENCE * _burden(best) or len(trial.problem.clauses.var) > MOST_FURTHER_LITERALS:
            break
        stages: list[Stage] = [
            partial(eliminate, bounds=Bounds(growth, 2 * BOUNDS.length), work_seconds=budgets.PREPROCESSING_STAGE),
            partial(vivify, work_seconds=budgets.PREPROCESSING_STAGE),
        ]
        trial = _tidied((yield from _in_turn(trial, 3 * stages)))
        best = min(best, trial, key=_burden)
    return best


def _burden(reduction: Reduction) -> float:
    return _hidden(reduction) ** 1.5 * len(reduction.problem.clauses.var)


def _tidied(reduction: Reduction) -> Reduction:
    return reduction.apply(make_consistent).apply(drop_unmentioned)


def _quick_stages(problem: Problem) -> list[Stage]:
    seconds = budgets.PREPROCESSING_STAGE + budgets.PREPROCESSING_PER_LITERAL * len(problem.clauses.var)
    return [
        partial(probe, work_seconds=seconds),
        partial(vivify, work_seconds=2 * seconds),
        partial(eliminate, bounds=BOUNDS, work_seconds=5 * seconds),
    ]


def _rounds(reduction: Reduction, stages: Sequence[Stage], horizon_seconds: float) -> Steps[Reduction]:
    """Go round while the share of the formula just removed exceeds the share of the horizon that a round takes."""
    while before := _extent(reduction):
        reduction = yield from _in_turn(reduction, stages)
        after = _extent(reduction)
        if 1 - after / before <= max(after * costs.Preprocessing.ROUND_LITERAL / horizon_seconds, LEAST_GAIN):
            break
    return reduction


def _in_turn(reduction: Reduction, stages: Sequence[Stage]) -> Steps[Reduction]:
    for stage in stages:
        if reduction.problem.clauses.number:
            reduction = reduction.then((yield from stage(reduction.problem, reduction.query)))
            yield Progress(
                costs.Preprocessing.STAGE + costs.Preprocessing.STAGE_LITERAL * len(reduction.problem.clauses.var)
            )
    return reduction


def _extent(reduction: Reduction) -> int:
    return len(reduction.problem.clauses.var) + _hidden(reduction)


def _hidden(reduction: Reduction) -> int:
    return 0 if reduction.query.over is None else len(reduction.problem.sizes) - len(reduction.query.over)
