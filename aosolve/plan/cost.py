"""What the dense kernels take in time and memory, by query."""

from functools import cache
from typing import NamedTuple

import numpy as np

from aosolve.arrays import F64
from aosolve.engine import Query, Task
from aosolve.jit import inline

GRADES_PER_BIT = 12  # a size is measured by its grade, 12 × log2, in which 2, 3, 4 and 6 are all but whole numbers
_GRADES = 256 * GRADES_PER_BIT


class Costs(NamedTuple):
    multiply: F64  # seconds for a step's arithmetic, by the grade of the joint domain of its operands
    store: F64  # seconds to write a table and read it back, by its grade
    step_seconds: float
    entry_bytes: float
    keeps_tables: bool  # for a backward pass


@inline
def look_up(seconds: F64, grade: int) -> float:
    return seconds[min(grade, len(seconds) - 1)]


def costs_of(query: Query) -> Costs:
    return _costs(query.task)


@cache
def _costs(task: Task) -> Costs:
    entries = np.exp2(np.arange(_GRADES) / GRADES_PER_BIT)
    uncached = np.clip((np.log2(entries) - 16) / 6, 0, 1)
    multiply, store = 0.04e-9 * entries, (0.4e-9 + 1.2e-9 * uncached) * entries
    keeps_tables = task in (Task.MARGINALS, Task.MAXIMUM, Task.SAMPLES)
    passes = 3 if task is Task.MARGINALS else 1
    return Costs(passes * multiply, passes * store, passes * 0.3e-6, 8, keeps_tables)
