"""A block of cases, shared out among threads."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from aosolve.core import budgets

T = TypeVar("T")


def shared_out(
    work: Callable[[int, int], list[T]], first: int, number: int, rows: int, seconds: float, threads: int
) -> list[T]:
    """From `first` on, each thread takes up to `rows` cases of so many seconds each. What they give is joined."""
    threads = min(threads, int(min(number - first, threads * rows) * seconds / budgets.THREAD))
    if threads < 2:
        return work(first, min(first + rows, number))
    from aosolve.core.threads import in_order

    rows = min(rows, -(-(number - first) // threads))
    begins = range(first, min(first + threads * rows, number), rows)
    parts = in_order([partial(work, begin, min(begin + rows, number)) for begin in begins], threads)
    return [item for part in parts for item in part]
