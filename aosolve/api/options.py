"""How a question is to be answered. The command line's options have the same names."""

import math
import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache
from typing import Any, Literal, TypedDict

import numpy as np

from aosolve.arrays import I32
from aosolve.core.run import Run
from aosolve.core.settings import Settings
from aosolve.core.steps import Progress
from aosolve.errors import InputError
from aosolve.formats.reading import read_order
from aosolve.formats.text import Path
from aosolve.model.variables import Variables
from aosolve.system.memory import default_memory_bytes
from aosolve.system.processes import cores

# The options that only some algorithms and questions take, each with its default.
SPECIFIC = {"i_bound": None, "space": "and-or", "order": "minfill", "backjump": False, "scheduler": None}
SPECIFIC |= {"solutions": False, "algorithm": "auto", "tolerance": None}
UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}
MOST_MEMORY_BYTES = 1 << 50
MOST_THREADS_A_CORE = 8
# The kernels' random streams are stretches of one sequence that start at the seed, so near seeds must be set far apart.
SEED_SPACING = 0x278DDE6E5FD29F05  # 2**62 over the golden ratio


class Options(TypedDict, total=False):
    """Each may be left out, or be None, for its default."""

    algorithm: str  # a name in `algorithms.ALGORITHMS`; "auto"
    i_bound: int | None
    space: Literal["and-or", "or"]
    order: Path | I32 | Sequence[str]  # "minfill", "mindegree", a file, or names or numbers, first eliminated first
    backjump: bool
    seed: int | None  # 0; for samples, a fresh one
    threads: int | None  # the cores that this process may use
    time_limit: float | None  # seconds
    tolerance: float | None  # stop once an estimate's relative error is at most this, with 95% confidence
    memory: float | str | None  # for the engines' arrays: bytes, or a size such as "8G"; a safe share of the machine's
    scheduler: str | None  # the address of a Dask scheduler, over whose workers a sum, a count or marginals are split
    solutions: bool | None  # of `cpe` and `pr`: also count the solutions; where that is cheap
    on_progress: Callable[[Run, Progress], object] | None  # called every few milliseconds; may raise `Stopped`


def fresh_seed() -> int:
    """Short enough for any reader of JSON to keep every digit."""
    return int.from_bytes(os.urandom(6))


def refuse_unused(options: Mapping[str, Any], used: Collection[str], user: str) -> None:
    """An option that is given, and would change nothing, is a mistake."""
    for name, default in SPECIFIC.items():
        given = options.get(name)
        is_default = given is None or (isinstance(given, str | bool) and given == default)
        if name not in used and not is_default:
            raise InputError(f"--{name.replace('_', '-')} ({name}=) has no effect on {user}; leave it out")


def parse_memory(size: float | str) -> int:
    if isinstance(size, str) and (match := re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*([kmgt]?)i?b?\s*", size.lower())):
        size = float(match[1]) * UNITS[match[2]]
    if isinstance(size, str) or not size >= 0:
        raise InputError(f"{size!r} is not an amount of memory; write it like 500M or 8G")
    return int(min(size, MOST_MEMORY_BYTES))


def memory_of(options: Options) -> int:
    return default_memory_bytes() if (size := options.get("memory")) is None else parse_memory(size)


def parse_time_limit(seconds: float | None) -> float | None:
    if seconds is not None and not seconds > 0:
        raise InputError(f"the time limit must be a number of seconds above 0, not {seconds}")
    return None if seconds == math.inf else seconds


@cache
def _default_settings() -> Settings:
    return Settings(threads=cores(), memory_bytes=default_memory_bytes())


def settings_of(options: Options, variables: Variables) -> Settings:
    if not options:  # a compiled model answers in less time than the checks below take
        return _default_settings()
    if unknown := options.keys() - Options.__optional_keys__:
        hint = "; evidence is given as observe= or likelihood=" * ("evidence" in unknown)
        raise TypeError(f"unknown options: {', '.join(sorted(unknown))}{hint}")
    if not isinstance(options.get("solutions"), bool | np.bool_ | None):
        raise InputError("solutions= says whether cpe and pr count the solutions too; a number has no effect")
    if (space := options.get("space") or "and-or") not in ("and-or", "or"):
        raise InputError(f"the space is 'and-or' or 'or', not {space!r}")
    if (tolerance := options.get("tolerance")) is not None and not 0 < tolerance < 1:
        raise InputError(f"the tolerance is a relative error between 0 and 1, such as 0.05, not {tolerance}")
    threads = _integer(options, "threads", 1)
    return Settings(
        i_bound=_integer(options, "i_bound", 0),
        space=space,
        order=order_of(options.get("order"), variables),
        backjump=bool(options.get("backjump")),
        seed=(_integer(options, "seed", -math.inf) or 0) * SEED_SPACING % (1 << 62),
        threads=min(threads, MOST_THREADS_A_CORE * cores()) if threads else cores(),
        memory_bytes=memory_of(options),
    )


def _integer(options: Mapping[str, Any], name: str, least: float) -> int | None:
    if (number := options.get(name)) is None:
        return None
    if not isinstance(number, int | np.integer):
        raise TypeError(f"{name} must be an integer, not {number!r}")
    if number < least:
        raise InputError(f"{name} must be at least {least}, not {number}")
    return int(number)


def order_of(order: Path | I32 | Sequence[str] | None, variables: Variables) -> Literal["minfill", "mindegree"] | I32:
    if order is None or isinstance(order, str | os.PathLike):
        if (name := str(order).lower().replace("-", "")) == "mindegree":
            return "mindegree"
        return "minfill" if order is None or name == "minfill" else read_order(order, variables)
    if any(isinstance(name, str) for name in order):
        from aosolve.formats.ordering import of_names

        return of_names(list(map(str, order)), variables)
    if not np.array_equal(np.sort(order, axis=None), np.arange(len(variables))):
        raise InputError(f"an order must hold each of the variables 0 to {len(variables) - 1} once")
    return np.array(order, np.int32).ravel()
