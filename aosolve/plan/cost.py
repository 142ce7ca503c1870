"""What the dense kernels take in time and memory, by query."""

from functools import cache
from typing import NamedTuple

import numpy as np

from aosolve.arrays import F64
from aosolve.core import costs
from aosolve.core.query import Task
from aosolve.jit import inline

GRADES_PER_BIT = 12  # a size is measured by its grade, 12 × log2, in which 2, 3, 4 and 6 are all but whole numbers
_GRADES = 256 * GRADES_PER_BIT

ENTRY_BYTES = 8

# Times relative to a sum: of the arithmetic, and of everything else.
_SLOWDOWNS = {Task.MARGINALS: (3.3, 3.3), Task.MAXIMUM: (1.8, 1.2), Task.SAMPLES: (1.4, 1.4)}


class Costs(NamedTuple):
    multiply: F64  # seconds for a step's arithmetic, by the grade of the joint domain of its operands
    store: F64  # seconds to write a table and read it back, by its grade
    step_seconds: float
    keeps_tables: bool  # for a backward pass
    repeats_all: bool  # each conditioned branch goes back through the whole tree
    forward_share: float  # of the time


@inline
def look_up(seconds: F64, grade: int) -> float:
    return seconds[min(grade, len(seconds) - 1)]


@cache
def costs_of(task: Task) -> Costs:
    bits = np.arange(_GRADES) / GRADES_PER_BIT
    entries, uncached = np.exp2(bits), ((bits - 16) / 6).clip(0, 1)
    arithmetic, traffic = _SLOWDOWNS.get(task, (1, 1))
    multiply, store = (
        arithmetic * costs.Prediction.MULTIPLICATION * entries,
        traffic * (costs.Prediction.ENTRY + costs.Prediction.UNCACHED_ENTRY * uncached) * entries,
    )
    is_marginal = task is Task.MARGINALS
    forward_share = 1 / traffic if is_marginal else 1.0
    return Costs(multiply, store, traffic * costs.Prediction.STEP, task in _SLOWDOWNS, is_marginal, forward_share)
