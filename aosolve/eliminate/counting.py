"""Exact counts from an estimate in floats, and the residues that settle its last digits."""

import math

import numpy as np

from aosolve.arrays import F64, I64
from aosolve.eliminate.branches import sweep
from aosolve.eliminate.layout import Layout, arena_bytes
from aosolve.eliminate.machine import Machine
from aosolve.eliminate.program import NO_PASS, Demand, schedule
from aosolve.eliminate.tree import widened
from aosolve.engine import Progress, Run, Settings, Steps, Task
from aosolve.errors import Stopped
from aosolve.jit.simd import LANES
from aosolve.numbers.weight import Weight

PRIME_BITS = 22  # the kernels sum up to 256 products of residues, which must stay below 2**53
SIDE_BY_SIDE_BYTES = 8 << 20  # an arena that takes several primes at once should stay in the cache


def exact_count(estimate: Weight, layout: Layout, settings: Settings, run: Run) -> Steps[int]:
    """From the float sum of the layout's tables of zeros and ones."""
    if estimate.exponent <= 53:  # every number that went into it was a smaller whole number, and so exact
        return int(float(estimate))
    # No term passes through more roundings than this, each of a relative 2**-53.
    roundings = 2 * int(layout.tree.entries.sum()) + run.statistics.get("branches", 0)
    near = int(estimate.mantissa * 2**53) << estimate.exponent - 53
    error = (near * roundings >> 52) + 1
    primes, residues = _primes_beyond(2 * error), list[int]()
    while len(residues) < len(primes):
        number = _side_by_side(layout, len(primes) - len(residues), settings)
        residues += yield from _residues(layout, primes[len(residues) :][:number], settings, run)
    count, modulus = near - error, 1  # then raised to the least number from there on that has the residues
    for prime, residue in zip(primes.tolist(), residues):
        count += modulus * ((residue - count % prime) * pow(modulus % prime, -1, prime) % prime)
        modulus *= prime
        yield Progress(1e-6 + 3e-10 * estimate.exponent)
    return count


def _primes_beyond(number: int) -> I64:
    """The fewest of the largest primes below 2**PRIME_BITS whose product exceeds the number."""
    top, bits = 1 << PRIME_BITS, number.bit_length() + 1
    first = max(top - 2 * bits - 200, math.isqrt(top) + 1)  # primes carry 1.44 bits for each number sieved
    is_prime = np.ones(top - first, bool)
    for divisor in [2, *range(3, math.isqrt(top) + 1, 2)]:
        is_prime[-first % divisor :: divisor] = False
    primes = first + is_prime.nonzero()[0][::-1]
    needed = int(np.log2(primes).cumsum().searchsorted(bits)) + 1
    if needed > len(primes):
        raise Stopped("method_limit", "elimination counts up to 1.8 million digits, and this count has more")
    return primes[:needed]


def _side_by_side(layout: Layout, primes: int, settings: Settings) -> int:
    """How many primes the next run takes: one, or a power of two that fills vectors."""
    room = min(SIDE_BY_SIDE_BYTES, settings.memory_bytes // 4) // arena_bytes(layout.program)
    most = min(room, max(primes + primes // 2, LANES) if primes > 1 else 1)
    return 1 << most.bit_length() - 1 if most >= LANES else 1


def _residues(layout: Layout, primes: I64, settings: Settings, run: Run) -> Steps[list[int]]:
    width = 1 if len(primes) == 1 else max(1 << (len(primes) - 1).bit_length(), LANES)
    if width > 1:
        layout = layout._replace(program=schedule(widened(layout.tree, width), Demand(NO_PASS, np.empty(0, np.uint8))))
    moduli = np.resize(primes, max(width, LANES)).astype(float)
    means, total = layout.means(settings.threads)._replace(moduli=moduli), _Residues(moduli[:width])
    yield from sweep(layout, Machine(layout.program, layout.ports(Task.COUNT), means, run), total)
    return total.residues[: len(primes)].astype(int).tolist()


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
