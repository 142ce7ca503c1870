"""The record of one run: its counters, and the time of its phases."""

from collections.abc import Iterator
from contextlib import contextmanager

from aosolve.jit.clock import CLOCK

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
LARGEST = ("width", "height", "adjusted_width", "largest_arity")  # the statistics that do not add up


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


def combined_statistics(parts: list[dict[str, int]]) -> dict[str, int]:
    """Of the parts of one run."""
    total: dict[str, int] = {}
    for statistics in parts:
        for key, count in statistics.copy().items():  # its thread may be adding keys
            total[key] = max(total.get(key, 0), count) if key in LARGEST else total.get(key, 0) + count
    return total
