"""What every engine is asked, what it answers, and how it shares the machine.

An engine is a generator function `solve(problem, query, settings, run)`. It yields a `Progress` after every few
milliseconds of work and returns an `Answer`. Whoever drives it enforces the time limit between the slices, shows
progress, and may let several engines take turns; so an engine never reads a clock.
"""

from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from enum import Enum
from typing import Literal, NamedTuple, TypeAlias, TypeVar

from aosolve.arrays import F64, I32
from aosolve.errors import Stopped
from aosolve.jit.clock import CLOCK
from aosolve.model.problem import Problem
from aosolve.numbers.weight import Weight


class Task(Enum):
    SUM = "the total weight"
    COUNT = "the number of solutions"
    MARGINALS = "the total weight, and each state's share of it"
    MAXIMUM = "the best assignment, and its weight"
    SAMPLES = "the total weight, and solutions drawn independently in proportion to their weight"


class Query(NamedTuple):
    """`over` is None for all the variables. Otherwise, by task:

    - SUM, COUNT: project onto these. Each assignment of them that extends to a solution counts once, and weighs
      the product of the tables that lie wholly within them; other tables act only through their zeros.
    - MARGINALS: the others need not be computed.
    - MAXIMUM: maximise over these, after summing over the others.
    """

    task: Task
    over: I32 | None = None
    with_count: bool = False  # a SUM that also counts the solutions
    samples: int = 0


class Answer(NamedTuple):
    """Where the weight is zero there are no marginals, assignment or samples."""

    weight: Weight | None = None  # None only for a COUNT
    solutions: int | None = None
    marginals: F64 | None = None  # laid out by Problem.state_start; each variable's sum to 1
    assignment: I32 | None = None  # one state a variable; meaningless for those that were summed over
    samples: I32 | None = None  # one row a sample
    bound: Weight | None = None  # of an unfinished MAXIMUM: no assignment weighs more


class Settings(NamedTuple):
    i_bound: int | None = None  # None: the algorithm's default
    space: Literal["and-or", "or"] = "and-or"
    order: Literal["minfill", "mindegree"] | I32 = "minfill"  # or all the variables, first eliminated first
    backjump: bool = False
    seed: int = 0
    threads: int = 1
    memory_bytes: int = 1 << 30  # the most that the engine's own arrays may take at once


class Progress(NamedTuple):
    work: float  # the slice's cost in nominal seconds, worked out from counters so that every run takes the same turns
    done: float | None = None  # the share of the job that is finished, where that can be estimated
    best: Answer | None = None  # of a MAXIMUM: given whenever the best assignment or the bound has improved


T = TypeVar("T")
Steps: TypeAlias = Generator[Progress, None, T]

# Every statistic that a result may carry: its JSON key and its label.
STATISTICS = {
    "nodes": "nodes",
    "dead_ends": "dead-ends",
    "cache_hits": "cache hits",
    "backjumps": "backjumps",
    "nogoods": "nogoods learnt",
    "width": "induced width",
    "height": "pseudo-tree height",
    "adjusted_width": "adjusted induced width",
    "largest_arity": "largest function arity",
    "clauses_derived": "clauses derived",
    "units_derived": "unit clauses derived",
    "clauses_extracted": "clauses extracted",
    "table_entries": "table entries",
    "multiplications": "multiplications",
    "subproblems": "subproblems",
    "branches": "conditioned branches",
}


class Run:
    """The record of one run. Engines keep it current before each yield, since a stopped run still reports it."""

    def __init__(self) -> None:
        self.statistics: dict[str, int] = {}  # keys from STATISTICS
        self.seconds: dict[str, float] = {}  # by phase
        self.method = ""  # the engine that `auto` chose

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """Charge the time spent inside to a phase."""
        start = CLOCK.now()
        try:
            yield
        finally:
            self.seconds[name] = self.seconds.get(name, 0.0) + CLOCK.now() - start


Engine: TypeAlias = Callable[[Problem, Query, Settings, Run], Steps[Answer]]


def finish(steps: Steps[T], watch: Callable[[Progress], object] = lambda _: None) -> T:
    """Drive the steps to their end. `watch` sees each slice, and may raise to stop them."""
    try:
        while True:
            watch(next(steps))
    except StopIteration as end:
        return end.value
    finally:
        steps.close()


def within(steps: Steps[T], work_seconds: float) -> Steps[T | None]:
    """The steps until their work passes a budget. Then it returns None, and they may be resumed."""
    try:
        while work_seconds > 0:
            progress = next(steps)
            work_seconds -= progress.work
            yield progress
    except StopIteration as end:
        return end.value
    return None


def require_memory(needed_bytes: float, settings: Settings, purpose: str) -> None:
    """Refuse, before allocating, what would pass the memory limit."""
    if needed_bytes > settings.memory_bytes:
        needed, allowed = format_bytes(needed_bytes), format_bytes(settings.memory_bytes)
        raise Stopped("memory_limit", f"{purpose} needs {needed} of memory, and {allowed} is available")


def format_bytes(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB", "TB", "PB"):
        if size < 1000:
            break
        size /= 1024 if unit != "PB" else 1
    return f"{size:.3g} {unit}"
