"""What `auto` does: which engines race on a problem, on which form of it, and with what shares of work and memory.

All times are the nominal seconds of `core/costs.py`. `portfolio.py` carries the table out, and `info` reads it.
"""

import math
from collections.abc import Callable, Iterator
from enum import Enum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from aosolve.core.problem import Problem
from aosolve.core.query import Query, Task
from aosolve.core.settings import Settings
from aosolve.core.statement import Statement
from aosolve.core.unproved import Unproved


class Form(Enum):
    """Each but the first is made from an earlier one by a stage, which takes its turns in the race like an engine."""

    GIVEN = "given"  # with the evidence applied; or a statement, which the next stage lowers
    BARE = "bare"  # the same, once every engine has run out of memory on the other forms
    SIMPLIFIED = "simplify"
    FORMULA = "preprocess"  # encoded as Boolean clauses, and simplified without a SAT solver
    DEEPENED = "deepen"  # the same, after asking a SAT solver. If it is much smaller it takes the formula's place


class Traits:
    """What the policy may ask of a problem."""

    def __init__(self, problem: Problem, query: Query) -> None:
        self.problem, self.query = problem, query
        self.is_mpe, self.largest_domain = query.maximises and query.over is None, problem.plain.sizes.max(initial=0)
        self.is_sum = not query.maximises
        self.statement = problem if isinstance(problem, Statement) else None
        self.is_marginal = query.task is Task.MARGINALS and not self.statement
        self.is_sample = query.task is Task.SAMPLES and not self.statement

    @property
    def is_tiny(self) -> bool:
        """Plain search is then over before the planner has loaded."""
        return not self.statement and self.query.is_total and np.log2(self.problem.sizes).sum() <= TINY_BITS

    @cached_property
    def is_csp(self) -> bool:
        """A count on constraints alone, unless they are mostly Boolean clauses."""
        if self.query.task is not Task.COUNT or self.statement:
            return self.query.task is Task.COUNT
        _, (*_, entries), clauses, relations = self.problem
        is_boolean = self.largest_domain <= 2 and relations.number <= clauses.number
        return not is_boolean and np.array_equal(entries, np.sign(entries))

    @property
    def is_raw(self) -> bool:
        """Some engine takes it before it is simplified."""
        return self.is_csp or bool(self.statement)

    @property
    def is_listed(self) -> bool:
        """Enumeration can answer: with no weights, any solution is the best."""
        return self.is_csp or (bool(self.statement) and self.is_mpe)

    @property
    def has_parts(self) -> bool:
        """The search over parts can answer."""
        return self.is_csp or (bool(self.statement) and not self.is_mpe)

    @property
    def is_timed(self) -> bool:
        times: list[int] = [v for v, _ in self.statement.stated.times] if self.statement else []
        return self.has_parts and len(times) > 2 and self.problem.plain.sizes[times].max() >= LEAST_SWEPT

    @property
    def is_linear(self) -> bool:
        is_whole = self.is_csp and self.query.over is None and self.largest_domain >= LEAST_SPELT
        return is_whole and bool(self.statement and self.statement.stated.sums)

    @cached_property
    def is_formula(self) -> bool:
        from aosolve.simplify.pipeline import is_formula

        return is_formula(self.problem)

    @property
    def is_cnf_count(self) -> bool:
        return self.query.is_total and self.is_formula and self.largest_domain == 2

    @cached_property
    def is_constrained(self) -> bool:
        _, tables, clauses, relations = self.problem
        return bool(clauses.number or relations.number or not tables.entries.all())

    @property
    def is_tight_sum(self) -> bool:
        return self.is_constrained and not self.query.maximises and not self.is_cnf_count

    @property
    def is_clausal(self) -> bool:
        """A formula, asked for something other than its count."""
        return self.is_formula and (self.is_tight_sum or (self.is_constrained and self.is_mpe))

    @property
    def is_table_sum(self) -> bool:
        return not (self.query.maximises or self.query.is_projected or self.is_cnf_count)

    @property
    def is_plain_count(self) -> bool:
        return self.query.is_total and not self.query.is_projected

    @property
    def is_projection(self) -> bool:
        return self.query.is_total and self.query.is_projected

    @property
    def is_encodable(self) -> bool:
        """No formula, but worth a try as one."""
        return self.is_tight_sum and not self.is_formula


class Entry(NamedTuple):
    """The memory is a share of that of the stage that made the form. On a formula, so are the share and the delay."""

    form: Form  # that it works on
    name: str  # as a result's `method` and `phases` give it
    runs: str | Form  # the module with the engine's `solve`, or the form that a stage makes
    share: float  # of the work, before the race favours it
    memory: float
    delay: float  # the work that a full share may do before its first turn, since starting has a cost too
    suits: Callable[[Traits], bool]


ELIMINATION = "auto.elimination"  # it plans in its turns, and runs with all the memory once the others have dropped out
GIVEN, BARE, SIMPLIFIED, FORMULA, DEEPENED = Form
ENUMERATION, BLOCKING = "backtrack.engine", "auto.blocking"
THREADED = ("learn.engine", "optimise.engine")  # they share their own work among the threads

# fmt: off
POLICY = (
    #     form        name                runs                         share memory delay  suits
    Entry(GIVEN,      "backtracking",     ENUMERATION,                 3.0,  0.1,  0.0,   lambda p: p.is_listed),
    Entry(GIVEN,      "caching",          "backtrack.caching.engine",  1.0,  0.25, 0.005, lambda p: p.has_parts),
    Entry(GIVEN,      "sweep",            "backtrack.caching.sweep",   1.0,  0.15, 0.004, lambda p: p.is_timed),
    Entry(GIVEN,      "digits",           "backtrack.caching.digits",  1.0,  0.1,  0.006, lambda p: p.is_linear),
    Entry(GIVEN,      "simplify",         SIMPLIFIED,                  1.0,  0.5,  0.015, lambda p: p.is_raw),
    Entry(GIVEN,      "simplify",         SIMPLIFIED,                  1.0,  1.0,  0.0,   lambda p: not p.is_raw),
    Entry(GIVEN,      "groups",           "auto.groups",               0.5,  0.1,  0.1,   lambda p: p.is_marginal),
    Entry(GIVEN,      "rejection",        "ancestral.rejection",       0.3,  0.1,  0.05,  lambda p: p.is_sample),
    Entry(SIMPLIFIED, "elimination",      ELIMINATION,                 1.0,  1.0,  0.0,   lambda p: not p.is_cnf_count),
    Entry(SIMPLIFIED, "branch and bound", "optimise.engine",           1.5,  0.6,  0.0,   lambda p: p.query.maximises),
    Entry(SIMPLIFIED, "search",           "auto.search",               0.2,  0.3,  0.05,  lambda p: p.is_tight_sum),
    Entry(SIMPLIFIED, "preprocess",       FORMULA,                     1.0,  0.7,  0.0,   lambda p: p.is_cnf_count),
    Entry(SIMPLIFIED, "preprocess",       FORMULA,                     1.0,  0.4,  0.01,  lambda p: p.is_clausal),
    Entry(SIMPLIFIED, "preprocess",       FORMULA,                     0.2,  0.4,  0.1,   lambda p: p.is_encodable),
    Entry(SIMPLIFIED, "diagrams",         "auto.diagrams",             0.5,  0.15, 0.05,  lambda p: p.is_cnf_count),
    Entry(FORMULA,    "learning",         "learn.engine",              1.0,  1.0,  0.0,   lambda p: True),
    Entry(FORMULA,    "elimination",      ELIMINATION,                 0.5,  1.0,  0.015, lambda p: True),
    Entry(FORMULA,    "blocking",         BLOCKING,                    1.5,  0.2,  0.05,  lambda p: p.is_projection),
    Entry(FORMULA,    "preprocess",       DEEPENED,                    2.5,  1.0,  0.03,  lambda p: True),
    Entry(DEEPENED,   "learning",         "learn.engine",              1.0,  1.0,  0.0,   lambda p: True),
    Entry(DEEPENED,   "elimination",      ELIMINATION,                 0.5,  1.0,  0.015, lambda p: True),
    Entry(DEEPENED,   "blocking",         BLOCKING,                    1.5,  0.2,  0.05,  lambda p: p.is_projection),
    Entry(BARE,       "search",           "search.engine",             1.0,  0.5,  0.0,   lambda p: True),
)
ESTIMATORS = (
    Entry(SIMPLIFIED, "particles",        "estimate.tables",           1.0,  0.2,  0.0,   lambda p: p.is_table_sum),
    Entry(FORMULA,    "sample search",    "estimate.backtracking",     1.0,  0.1,  0.0,   lambda p: p.is_sum),
    Entry(FORMULA,    "particles",        "estimate.tables",           0.1,  0.1,  0.1,   lambda p: p.is_plain_count),
    Entry(DEEPENED,   "sample search",    "estimate.backtracking",     1.0,  0.1,  0.0,   lambda p: p.is_sum),
    Entry(DEEPENED,   "particles",        "estimate.tables",           0.1,  0.1,  0.1,   lambda p: p.is_plain_count),
    Entry(BARE,       "particles",        "estimate.tables",           1.0,  0.2,  0.0,   lambda p: p.is_table_sum),
)
# fmt: on

TINY_BITS, TINY_SECONDS = 32, 0.003  # a problem of so few assignments gets that much plain search before the race
LEAST_SWEPT, LEAST_SPELT = 12, 64  # states of the largest domain
UNRIVALLED_SECONDS = 0.05  # a quicker elimination is over before the others get far
MOST_BLOCKED = 5_000_000  # solutions
LEAST_REPLACED, MOST_LEVELS = 0.35, 5000  # for diagrams: the gates' share of the variables, and the variables left
USUAL_DIAGRAM_SECONDS, UNSIFTED_SECONDS = 0.05, 0.5  # after the latter, a diagram in a fixed order is given up
PAID_AHEAD = 0.2  # of the work of turning clauses into tables
DEEPENING_SECONDS = 1.0
WORTH_A_RESTART = 0.8  # the share of a formula's variables that deepening may leave
SECOND_COMPILER = 0.4, 0.1  # the share and the delay of the engine that is less likely to compile a problem first

BEFORE_THREAD, STRETCH_SECONDS = 0.02, 0.15  # a contender's work before it gets a thread, and for how long it gets one
LEAST_MEMORY_FOR_THREADS = 1 << 29  # near a cap, only the contender whose turn it is can be made to give up

# How a contender's own estimate of the time left moves its share.
CREDIBLE_SECONDS = 0.004  # an estimate from less work than this is noise
HORIZON = 300  # times the work so far; beyond it, every estimate says the same: not soon
FAR_HORIZON = 30_000  # beyond which an enumeration gives way even to rivals that have no estimate
LEAST_FAVOUR, MOST_FAVOUR = 0.15, 6.0
UNPROVED_FAVOUR = 1.5  # the most while some rival has yet to show what it can do
PLANNING_TURN_SECONDS = 0.002
PLANNING_FOR_CLUSTER = 0.3  # after which it matters how many workers would share the run
ANNEALED_SECONDS = 0.04  # until then a plan says little: annealing can gain a factor of a million on a greedy one

LATE, HOPELESS = 2.0, 100.0  # how many times the time limit a plan is predicted to take
PATIENCE_SECONDS = 1e5  # stands for the time limit where there is none
UNLIMITED_DELAY, UNLIMITED_SHARE = 3.0, 0.02  # with no limit, only so that an interrupted run has something to show
TRUSTED_FAVOUR = 3.0
LIMITED_SHARE, SHARES_BY_ERROR = 0.25, ((0.02, 0.04), (0.25, 0.1))  # under a time limit; and once an estimate is good


def entries(form: Form, traits: Traits, table: tuple[Entry, ...] = POLICY) -> Iterator[Entry]:
    return (entry for entry in table if entry.form is form and entry.suits(traits))


def estimating_share(spent: float, settings: Settings, is_hopeless: bool, unproved: Unproved) -> float:
    """Of the work, once so much is spent. Whatever it takes is lost to a run that would just have finished."""
    if is_hopeless:
        return 0.9
    if settings.tolerance is not None:
        return 0.5 * (spent > 0.03)
    if settings.time_limit == math.inf:
        return UNLIMITED_SHARE * (spent > UNLIMITED_DELAY)
    if spent < min(0.1 * settings.time_limit, 3):
        return 0.0
    return next((share for error, share in SHARES_BY_ERROR if unproved.is_within(error)), LIMITED_SHARE)


def time_left(spent: float, settings: Settings) -> float:
    """Never nothing, since nominal time may run ahead of the clock."""
    return max(settings.time_limit - spent, settings.time_limit / 4)


def estimating_before(leap: float, spent: float, settings: Settings) -> float:
    """The work that estimators may still do before an elimination of that length takes all the memory."""
    if leap > LATE * (left := time_left(spent, settings)):
        return math.inf
    if settings.tolerance is not None:
        return leap / 2 * (leap > UNRIVALLED_SECONDS)
    return 0.08 * left if leap > left / 2 else UNLIMITED_SHARE * min(leap, 200) * (leap > UNLIMITED_DELAY)
