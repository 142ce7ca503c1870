"""A program with its memory, driven in slices."""

from _thread import allocate_lock
from collections.abc import Callable
from copy import copy, deepcopy
from typing import Any, NamedTuple

import numpy as np

from aosolve.arrays import F64, I64, aligned
from aosolve.core import costs
from aosolve.core.run import Run
from aosolve.core.steps import Progress, Steps
from aosolve.eliminate import interpreter
from aosolve.eliminate.axes import Share
from aosolve.eliminate.interpreter import Memory, Meter, Ports, Ranges
from aosolve.eliminate.program import Program
from aosolve.eliminate.scalar import merge_extremes
from aosolve.eliminate.steps import UNIT
from aosolve.eliminate.trace import Trace
from aosolve.eliminate.vector import Scratch
from aosolve.jit import Kernel
from aosolve.jit.simd import LANES
from aosolve.numbers.weight import Weight

PIECE_NS = 8_000_000  # a longer step is run in pieces
SHARED_NS = 1_000_000  # a longer step repays starting threads

_counting = allocate_lock()  # machines on several threads count into one Run


class NeedsExponents(Exception):
    """A step is wide, and there is no memory for an exponent beside each entry."""


class Means(NamedTuple):
    threads: int
    branches: int = 1  # that run at once, each on one thread and in its own part of the arena
    batch: int = 1  # branches that a thread takes at a time
    may_widen: bool = True  # there is memory for an exponent beside each entry of the arena
    moduli: F64 = np.empty(0)  # see axes.Operation


def _large_ns(threads: int) -> int:
    return PIECE_NS if threads == 1 else SHARED_NS


class Machine:
    """Its owner changes the contents of `ports` between runs."""

    def __init__(self, program: Program, ports: Ports, means: Means, run: Run) -> None:
        self.program, self.ports, self.means, self.run = program, ports, means, run
        number = len(program.entries)
        exponent, low, high = np.zeros((3, number), np.int64)
        ranges = Ranges(exponent, low, high, np.zeros(number, np.uint8))
        arena = aligned(means.branches * program.arena_entries + LANES)  # a table's last vector may reach past it
        arena[program.offset[UNIT]] = 1
        self.memory = Memory(arena, np.empty(0, np.int64), ranges, means.moduli, Meter(), _large_ns(means.threads))
        self.scratches = [Scratch.room()]
        self.held: bytes | None = None  # the branch whose tables are in the arena
        self.is_possible: bool | None = None
        self.bound: dict[tuple[Any, ...], Callable[[], Any]] = {}

    def crew(self) -> list["Machine"]:
        """After `prepare`, a machine for each branch that can run at once. They share the tables that it made."""
        if self.means.branches == 1:
            return [self]
        if not len(self.memory.exponents):
            self._add_exponents()  # pages that are never written cost nothing
        return [self._member(place * self.program.arena_entries) for place in range(self.means.branches)]

    def _member(self, shift: int) -> "Machine":
        member, offset, ports = copy(self), self.program.offset.copy(), self.ports
        offset[self.program.repeated :] += shift
        trace = Trace.room(len(ports.fixed), len(ports.trace.context))
        member.ports = ports._replace(fixed=ports.fixed.copy(), trace=trace, marginals=ports.marginals.copy())
        ranges, meter = deepcopy(self.memory.ranges), copy(self.memory.meter)
        member.memory = self.memory._replace(ranges=ranges, meter=meter, large_ns=PIECE_NS)
        member.program, member.means = self.program._replace(offset=offset), self.means._replace(threads=1)
        member.scratches, member.bound = [Scratch.room()], {}
        return member

    def use_threads(self, threads: int) -> None:
        self.means, self.bound = self.means._replace(threads=threads), {}
        self.memory = self.memory._replace(large_ns=_large_ns(threads))

    def use_trace(self, trace: Trace) -> None:
        self.ports, self.bound = self.ports._replace(trace=trace), {}

    def prepare(self) -> Steps[bool]:
        """Once, the steps that are the same in every run. False if they show that every root is zero."""
        if self.is_possible is None:
            self.is_possible = yield from self.run_steps(UNIT + 1, self.program.repeated)
        return self.is_possible

    def run_forward(self) -> Steps[bool]:
        """False if the root is all zeros, and so was not made."""
        self.held = self.ports.fixed.tobytes()
        return self.run_steps(self.program.repeated, self.program.backward)

    def forward(self) -> Steps[Weight]:
        positive = yield from self.run_forward()
        exponent = self.memory.ranges.exponent[self.program.backward - 1]
        return Weight(float(self.root()[0]) if positive else 0.0, exponent)

    def backward(self) -> Steps[None]:
        """Only for a branch whose weight is not zero. Its forward pass is run again if another has come since."""
        if self.held != self.ports.fixed.tobytes() and self.program.backward < len(self.program.entries):
            yield from self.forward()
        self.held = None
        yield from self.run_steps(self.program.backward, len(self.program.entries))

    def root(self) -> F64:
        step = self.program.backward - 1
        return self.memory.arena[self.program.offset[step] :][: self.program.entries[step]]

    def root_exponents(self) -> tuple[I64, int]:
        """Those of its entries, if it is wide, and the one that they share."""
        step, ranges = self.program.backward - 1, self.memory.ranges
        own = self.memory.exponents[self.program.offset[step] :][: self.program.entries[step] * ranges.is_wide[step]]
        return own, int(ranges.exponent[step])

    def progress(self) -> Progress:
        """Read and reset the meter."""
        meter, statistics = self.memory.meter, self.run.statistics
        work, multiplications, entries = meter.work, meter.multiplications, meter.entries
        meter.work = meter.multiplications = meter.entries = 0
        with _counting:
            statistics["multiplications"] = statistics.get("multiplications", 0) + multiplications
            statistics["table_entries"] = statistics.get("table_entries", 0) + entries
        return Progress(work * costs.Elimination.UNIT + costs.Elimination.CALL)

    def call(self, kernel: Kernel, thread: int, *arguments: Any) -> Callable[[], Any]:
        """A kernel of the interpreter with its many arrays converted once."""
        key = kernel, thread, *arguments
        if key not in self.bound:
            self.bound[key] = kernel.bind(self.program, self.memory, self.ports, self.scratches[thread], *arguments)
        return self.bound[key]

    def run_steps(self, begin: int, end: int) -> Steps[bool]:
        """False if it stopped at a table that is all zeros."""
        self.memory.meter.step, self.memory.meter.stop, status = begin, end, interpreter.PAUSED
        while begin < end and status not in (interpreter.FINISHED, interpreter.ZERO):
            status = self.call(interpreter.advance, 0)()
            yield self.progress()
            if status == interpreter.NO_EXPONENTS:
                self._add_exponents()
            elif status == interpreter.LARGE_STEP and not (yield from self.run_large_step()):
                return False
        return status != interpreter.ZERO

    def _add_exponents(self) -> None:
        if not self.means.may_widen:
            raise NeedsExponents
        self.memory, self.bound = self.memory._replace(exponents=np.empty(len(self.memory.arena), np.int64)), {}

    def run_large_step(self) -> Steps[bool]:
        """The one at which the interpreter stopped. False if its table is all zeros."""
        from aosolve.core.threads import together

        work = int(self.memory.meter.large_work)
        threads = min(self.means.threads, 2 * work // SHARED_NS)
        pieces = work // (PIECE_NS * threads) + 1
        self.scratches += [Scratch.room() for _ in range(threads - len(self.scratches))]
        for piece in range(pieces):
            together([self.call(interpreter.run_share, k, Share(k, threads, piece, pieces)) for k in range(threads)])
            yield Progress(work * costs.Elimination.UNIT / pieces)
        extremes = self.scratches[0].buffers.extremes
        for scratch in self.scratches[1:threads]:
            merge_extremes(extremes, scratch.buffers.extremes)
        return interpreter.conclude(self.program, self.memory, extremes)
