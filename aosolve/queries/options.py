"""How a question is to be answered. The command line's options have the same names."""

import re
from collections.abc import Callable
from typing import Literal, TypedDict

import numpy as np

from aosolve.arrays import I32
from aosolve.engine import Progress, Run, Settings
from aosolve.errors import InputError
from aosolve.jit import host
from aosolve.model.variables import Variables
from aosolve.queries import machine

UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}


class Options(TypedDict, total=False):
    """Each may be left out, or be None, for its default."""

    algorithm: str  # a name in `algorithms.ALGORITHMS`; "auto"
    i_bound: int | None
    space: Literal["and-or", "or"]
    order: str | I32  # "minfill", "mindegree", a file, or the variables' numbers, first eliminated first
    backjump: bool
    seed: int
    threads: int | None  # the cores that this process may use
    time_limit: float | None  # seconds
    memory: int | str | None  # for the engines' arrays: bytes, or a size such as "8G"; a safe share of the machine's
    scheduler: str | None  # the address of a Dask scheduler, over whose workers a sum or count is split
    solutions: bool | None  # of `cpe` and `pr`: also count the solutions; where that is cheap
    on_progress: Callable[[Run, Progress], object] | None  # called every few milliseconds; may raise `Stopped`


def parse_memory(size: int | str) -> int:
    if isinstance(size, int):
        return size
    if not (match := re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*([kmgt]?)i?b?\s*", size.lower())):
        raise InputError(f"{size!r} is not an amount of memory; write it like 500M or 8G")
    return int(float(match[1]) * UNITS[match[2]])


def settings_of(options: Options, variables: Variables) -> Settings:
    if unknown := options.keys() - Options.__optional_keys__:
        raise TypeError(f"unknown options: {', '.join(sorted(unknown))}")
    memory, i_bound, threads = options.get("memory"), options.get("i_bound"), options.get("threads")
    if (i_bound or 0) < 0 or (threads is not None and threads < 1):
        raise InputError("the i-bound must be at least 0, and the number of threads at least 1")
    if (space := options.get("space") or "and-or") not in ("and-or", "or"):
        raise InputError(f"the space is 'and-or' or 'or', not {space!r}")
    return Settings(
        i_bound=i_bound,
        space=space,
        order=order_of(options.get("order"), variables),
        backjump=bool(options.get("backjump")),
        seed=(options.get("seed") or 0) % (1 << 62),
        threads=threads or host.cores(),
        memory_bytes=machine.default_memory_bytes() if memory is None else parse_memory(memory),
    )


def order_of(order: str | I32 | None, variables: Variables) -> Literal["minfill", "mindegree"] | I32:
    if order is None or isinstance(order, str):
        if order in (None, "minfill", "mindegree"):
            return "mindegree" if order == "mindegree" else "minfill"
        from aosolve.formats.reading import read_order

        return read_order(order, variables)
    if not np.array_equal(np.sort(order), np.arange(len(variables))):
        raise InputError(f"an order must hold each of the variables 0 to {len(variables) - 1} once")
    return np.array(order, np.int32)
