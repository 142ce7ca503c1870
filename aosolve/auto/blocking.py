"""Enumeration by blocking clauses as a contender. A narrow run of the sampler tells how many solutions to expect."""

from contextlib import closing

from aosolve.auto import policy
from aosolve.core.problem import Problem
from aosolve.core.query import Answer, Query
from aosolve.core.run import Run
from aosolve.core.settings import Settings
from aosolve.core.steps import Progress, Steps, until, within
from aosolve.core.unproved import Unproved
from aosolve.errors import Stopped
from aosolve.estimate.strata import Sampler
from aosolve.learn.blocking import Found, enumerate_into
from aosolve.learn.formula import WeightedFormula
from aosolve.numbers.weight import Weight

BEFORE_PROBING, PROBE_WIDTH, PROBE_SHARE, PROBE_TURN = 64, 4, 0.3, 0.01


def solve(problem: Problem, query: Query, settings: Settings, run: Run) -> Steps[Answer]:
    """A sum or a count, of a problem from `cnf.encoding.encode`."""
    formula, found = WeightedFormula.of(problem, query), Found()
    if not formula.contradictory():
        with closing(enumerate_into(found, formula, settings)) as steps:
            yield from _watched(steps, found, formula, settings)
    weight = Weight(found.mantissa, found.exponent) if query.is_weighted else None
    return Answer(weight, int(found.solutions) if query.is_counted else None)


def _watched(steps: Steps[None], found: Found, formula: WeightedFormula, settings: Settings) -> Steps[None]:
    expected, owed, reported, probe = None, 0.0, 0, _expected(formula, settings)
    for progress in steps:
        if expected is None and found.solutions >= BEFORE_PROBING:
            owed += PROBE_SHARE * progress.work
            if owed >= PROBE_TURN:
                expected, owed = (yield from within(probe, owed)), 0.0
        if max(expected or 0, found.solutions) > policy.MOST_BLOCKED:
            raise Stopped("method_limit", "there are too many solutions to list")
        done = expected and found.solutions / max(expected, 1.25 * found.solutions)
        is_news = found.solutions > 1.1 * reported
        reported = int(found.solutions) if is_news else reported
        yield Progress(progress.work, done, Unproved(Weight(found.mantissa, found.exponent)) if is_news else None)


def _expected(formula: WeightedFormula, settings: Settings) -> Steps[float]:
    """The number of solutions, roughly; or one that is too many, as soon as that shows."""
    sampler = Sampler(formula.unweighted(), settings)

    def leaves() -> float:
        return 2 ** min(float(sampler.sweep.log_nodes), 1000) / 2

    yield from until(sampler.run(PROBE_WIDTH), lambda slice_: slice_, lambda: leaves() > policy.MOST_BLOCKED)
    return leaves()
