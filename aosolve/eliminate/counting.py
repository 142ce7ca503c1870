"""Exact counts from an estimate in floats, and the residues that settle its last digits."""

import math
from collections.abc import Callable
from functools import cache, partial

import numpy as np

from aosolve.arrays import F64, I64
from aosolve.core import costs
from aosolve.core.query import Query, Task
from aosolve.core.run import Run
from aosolve.core.steps import Progress, Steps, portion
from aosolve.eliminate.branches import sweep
from aosolve.eliminate.layout import Layout, arena_bytes
from aosolve.eliminate.machine import Machine
from aosolve.eliminate.program import forward_program
from aosolve.eliminate.tally import Tally
from aosolve.eliminate.tree import StepTree, factors, widened
from aosolve.errors import Stopped
from aosolve.jit.simd import LANES
from aosolve.numbers.weight import ZERO, Weight

PRIME_BITS = 22  # the kernels sum up to 256 products of residues, which must stay below 2**53
SIDE_BY_SIDE_BYTES = 8 << 20  # an arena that takes several primes at once should stay in the cache
FACTOR_STEPS = 2000  # a smaller independent part is not worth counting by itself


class ResidueCounter:
    """Of the solutions of a layout whose tables hold zeros and ones."""

    def __init__(self, layout: Layout, threads: int, run: Run) -> None:
        self.layout, self.threads, self.run, self.ports = layout, threads, run, layout.ports(Task.COUNT)

    def count(self, estimate: Weight) -> Steps[int]:
        """From its float sum. The work is steps times digits, so independent parts are counted apart."""
        trees = factors(self.layout.tree, FACTOR_STEPS) if estimate.exponent > LANES * PRIME_BITS else []
        if len(trees) < 2:
            return (yield from self._settle(self.layout, estimate))
        counts = []
        for number, tree in enumerate(trees):
            counts.append((yield from portion(self._count_factor(tree), number, number + 1, len(trees))))
        while len(counts) > 1:  # numbers of like size multiply fastest
            counts = [math.prod(counts[k : k + 2]) for k in range(0, len(counts), 2)]
        return counts[0]

    def _count_factor(self, tree: StepTree) -> Steps[int]:
        layout = self.layout._replace(tree=tree, program=forward_program(tree))
        if not tree.varies.any():
            layout = layout._replace(outer=layout.outer[:0], inner=layout.inner[:0])
        machine = Machine(
            layout.program, self.ports, layout.means(Task.COUNT, self.threads)._replace(may_widen=True), self.run
        )
        answer = yield from portion(Tally(layout, Query(Task.COUNT), 0).answer(machine), 0, 0, 1)
        return (yield from self._settle(layout, answer.weight or ZERO))

    def _settle(self, layout: Layout, estimate: Weight) -> Steps[int]:
        roundings = 2 * int(layout.tree.entries.sum()) + self.run.statistics.get("branches", 0)
        return exactly(estimate, roundings, partial(self._residues, layout), partial(_side_by_side, layout))

    def _residues(self, layout: Layout, primes: I64) -> Steps[list[int]]:
        width = 1 if len(primes) == 1 else max(1 << (len(primes) - 1).bit_length(), LANES)
        if width > 1:
            layout = layout._replace(program=forward_program(widened(layout.tree, width, primes.min())))
        moduli = np.resize(primes, max(width, LANES)).astype(float)
        means, total = layout.means(Task.COUNT, self.threads)._replace(moduli=moduli), _Residues(moduli[:width])
        yield from sweep(layout, Machine(layout.program, self.ports, means, self.run), total)
        return total.residues[: len(primes)].astype(int).tolist()


def exactly(
    estimate: Weight,
    roundings: int,
    residues_of: Callable[[I64], Steps[list[int]]],
    at_once: Callable[[int], int] = lambda _: 1,
) -> Steps[int]:
    """The count behind a float sum, no term of which passed through more than so many roundings."""
    if estimate.exponent <= 53:  # every number that went into it was a smaller whole number, and so exact
        return int(float(estimate))
    near = int(estimate.mantissa * 2**53) << estimate.exponent - 53
    error = (near * roundings >> 52) + 1
    primes, residues = _primes_beyond(2 * error), list[int]()
    while (first := len(residues)) < len(primes):
        taken = primes[first : first + at_once(len(primes) - first)]
        residues += yield from portion(residues_of(taken), first, first + len(taken), len(primes))
    count, modulus = near - error, 1  # then raised to the least number from there on that has the residues
    for prime, residue in zip(primes.tolist(), residues):
        count += modulus * ((residue - count % prime) * pow(modulus % prime, -1, prime) % prime)
        modulus *= prime
        yield Progress(costs.Elimination.RESIDUE + costs.Elimination.RESIDUE_BIT * estimate.exponent, 1.0)
    return count


def _primes_beyond(number: int) -> I64:
    """The fewest of the largest primes below 2**PRIME_BITS whose product exceeds the number."""
    bits = number.bit_length() + 1
    primes = _largest_primes(1 << (bits + 400).bit_length())  # they carry about 1.44 bits for each number sieved
    needed = int(np.log2(primes).cumsum().searchsorted(bits)) + 1
    if needed > len(primes):
        raise Stopped("method_limit", "elimination counts up to 1.8 million digits, and this count has more")
    return primes[:needed]


@cache
def _largest_primes(span: int) -> I64:
    """Those among so many numbers below 2**PRIME_BITS, largest first."""
    top = 1 << PRIME_BITS
    first = max(top - span, math.isqrt(top) + 1)
    is_prime = np.ones(top - first, bool)
    for divisor in [2, *range(3, math.isqrt(top) + 1, 2)]:
        is_prime[-first % divisor :: divisor] = False
    return first + is_prime.nonzero()[0][::-1]


def _side_by_side(layout: Layout, primes: int) -> int:
    """How many primes the next run takes: one, or a power of two that fills vectors."""
    room = int(min(SIDE_BY_SIDE_BYTES, layout.memory_bytes / 4) // arena_bytes(layout.program))
    most = min(room, max(primes + primes // 2, LANES) if primes > 1 else 1)
    return 1 << most.bit_length() - 1 if most >= LANES else 1


class _Residues:
    """The sum over the branches so far."""

    def __init__(self, moduli: F64) -> None:
        self.moduli, self.residues = moduli, np.zeros(len(moduli))

    def evaluate(self, machine: Machine) -> Steps[F64]:
        yield from machine.forward()
        return machine.root().copy()

    def merge(self, value: F64, other: F64) -> F64:
        return np.maximum(value, other)

    def gather(self, machine: Machine, value: F64) -> Steps[None]:
        self.residues = (self.residues + value) % self.moduli
        yield from ()
