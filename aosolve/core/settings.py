"""How an engine is to work, and within how much memory."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, NamedTuple

from aosolve.arrays import I32
from aosolve.errors import Stopped

if TYPE_CHECKING:
    from aosolve.core.pool import Pool


class Settings(NamedTuple):
    i_bound: int | None = None  # None: the algorithm's default
    space: Literal["and-or", "or"] = "and-or"
    order: Literal["minfill", "mindegree"] | I32 = "minfill"  # or some of the variables, first eliminated first
    backjump: bool = False
    seed: int = 0
    threads: int = 1
    memory_bytes: int = 1 << 30  # the most that the engine's own arrays may take at once
    time_limit: float = math.inf  # only for sharing out the work: whoever drives the steps enforces it
    tolerance: float | None = None  # likewise: an estimate within it would end the run
    cluster: "Callable[[], Pool] | None" = None  # it connects at the first call, which a short run never makes

    def on_worker(self, pool: "Pool") -> "Settings":
        return self._replace(threads=1, memory_bytes=pool.memory_bytes(), cluster=None)

    def exact(self) -> "Settings":
        """For work of which only the exact answer is any use."""
        return self._replace(time_limit=math.inf, tolerance=None)


def require_memory(needed_bytes: float, settings: Settings, purpose: str) -> None:
    """Refuse, before allocating, what would pass the memory limit."""
    if needed_bytes > settings.memory_bytes:
        needed, allowed = format_bytes(needed_bytes), format_bytes(settings.memory_bytes)
        raise Stopped("memory_limit", f"{purpose} needs {needed} of memory, and {allowed} is available")


def size_in_bytes(state: object) -> int:
    """Of an array, or of tuples of them."""
    return sum(map(size_in_bytes, state)) if isinstance(state, tuple) else getattr(state, "nbytes", 0)


def format_bytes(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB", "TB", "PB"):
        if size < 1000:
            break
        size /= 1024 if unit != "PB" else 1
    return f"{size:.3g} {unit}"
