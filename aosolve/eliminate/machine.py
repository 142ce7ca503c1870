"""A program with its memory, driven in slices and on threads."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from aosolve.arrays import F64, I64
from aosolve.eliminate import interpreter
from aosolve.eliminate.axes import Share
from aosolve.eliminate.blocked import Scratch, aligned
from aosolve.eliminate.interpreter import Memory, Ports, Ranges
from aosolve.eliminate.program import Program
from aosolve.eliminate.steps import UNIT
from aosolve.engine import Progress, Run, Settings, Steps
from aosolve.jit.simd import LANES
from aosolve.numbers.weight import Weight

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

PIECE_NS = 20_000_000
NO_MODULI = np.empty(0)
CALL_SECONDS = 5e-5


class NeedsExponents(Exception):
    """A step is wide, and there is no memory for an exponent beside each entry."""


def new_scratch() -> Scratch:
    scratch = Scratch.room()
    scratch.buffers.extremes[:LANES] = interpreter.UNSEEN
    return scratch


class Machine:
    """Its owner changes the arrays in `ports` between runs."""

    def __init__(
        self,
        program: Program,
        ports: Ports,
        settings: Settings,
        run: Run,
        moduli: F64 = NO_MODULI,
        may_widen: bool = True,
    ) -> None:
        self.program, self.ports, self.threads, self.run, self.may_widen = (
            program,
            ports,
            settings.threads,
            run,
            may_widen,
        )
        number = len(program.entries)
        exponent, low, high = np.zeros((3, number), np.int64)
        ranges = Ranges(exponent, low, high, np.zeros(number, np.uint8))
        arena = aligned(program.arena_entries + LANES)  # the last vector of a table may reach past it
        arena[program.offset[UNIT]] = 1
        self.memory = Memory(arena, np.empty(0, np.int64), ranges, moduli, np.zeros(5, np.int64))
        self.scratches = [new_scratch()]
        self.pool: ThreadPoolExecutor | None = None

    def prepare(self) -> Steps[bool]:
        """The steps that are the same in every run. False if they show that every root is zero."""
        return self._run(UNIT + 1, self.program.repeated)

    def forward(self) -> Steps[Weight]:
        positive = yield from self._run(self.program.repeated, self.program.backward)
        exponent = self.memory.ranges.exponent[self.program.backward - 1]
        return Weight(float(self.root()[0]) if positive else 0.0, exponent)

    def backward(self) -> Steps[bool]:
        return self._run(self.program.backward, len(self.program.entries))

    def root(self) -> F64:
        step = self.program.backward - 1
        return self.memory.arena[self.program.offset[step] :][: self.program.entries[step]]

    def progress(self) -> Progress:
        """Read and reset the meter."""
        meter, statistics = self.memory.meter, self.run.statistics
        _, work, multiplications, entries, _ = meter.tolist()
        meter[interpreter.WORK : interpreter.LARGE_WORK] = 0
        statistics["multiplications"] = statistics.get("multiplications", 0) + multiplications
        statistics["table_entries"] = statistics.get("table_entries", 0) + entries
        return Progress(work * 1e-9 + CALL_SECONDS)

    def _run(self, begin: int, end: int) -> Steps[bool]:
        self.memory.meter[interpreter.STEP], status = begin, interpreter.PAUSED
        while begin < end and status not in (interpreter.FINISHED, interpreter.ZERO):
            status = interpreter.advance(self.program, self.memory, self.ports, self.scratches[0], end)
            yield self.progress()
            if status == interpreter.NO_EXPONENTS:
                self._add_exponents()
            elif status == interpreter.LARGE_STEP and not (yield from self._run_large_step()):
                return False
        return status != interpreter.ZERO

    def _add_exponents(self) -> None:
        if not self.may_widen:
            raise NeedsExponents
        exponents: I64 = np.empty(len(self.memory.arena), np.int64)
        self.memory = self.memory._replace(exponents=exponents)

    def _run_large_step(self) -> Steps[bool]:
        work, threads = int(self.memory.meter[interpreter.LARGE_WORK]), self.threads
        pieces = work // (PIECE_NS * threads) + 1
        self.scratches += [new_scratch() for _ in range(threads - len(self.scratches))]
        for piece in range(pieces):
            self._together(
                [
                    interpreter.run_share.bind(
                        self.program, self.memory, self.ports, scratch, Share(k, threads, piece, pieces)
                    )
                    for k, scratch in enumerate(self.scratches)
                ]
            )
            yield Progress(work * 1e-9 / pieces)
        extremes = self.scratches[0].buffers.extremes
        for scratch in self.scratches[1:]:
            other = scratch.buffers.extremes
            extremes[0], extremes[LANES] = min(extremes[0], *other[:LANES]), max(extremes[LANES], *other[LANES:])
            other[:LANES], other[LANES:] = interpreter.UNSEEN, 0
        return interpreter.conclude(self.program, self.memory, extremes)

    def _together(self, calls: list[Callable[[], None]]) -> None:
        if len(calls) > 1 and self.pool is None:
            from concurrent.futures import ThreadPoolExecutor

            self.pool = ThreadPoolExecutor(len(calls) - 1)  # its threads end when it is collected
        others = [self.pool.submit(call) for call in calls[1:]] if self.pool else []
        calls[0]()
        for other in others:
            other.result()
