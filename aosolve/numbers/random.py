"""Seeded random numbers for kernels (SplitMix64). The state is an int64 array of one item, first set to the seed."""

from aosolve.arrays import I64
from aosolve.jit import inline
from aosolve.jit.bits import multiply_high, multiply_low, shift_right

GOLDEN = -0x61C8864680B583EB


@inline
def mix(word: int) -> int:
    """A bijection in which every bit depends on every other; also the hash of a word."""
    word = multiply_low(word ^ shift_right(word, 30), -0x40A7B892E31B1A47)
    word = multiply_low(word ^ shift_right(word, 27), -0x6B2FB644ECCEEE15)
    return word ^ shift_right(word, 31)


@inline
def random_word(state: I64) -> int:
    state[0] += 1
    return mix(multiply_low(state[0], GOLDEN))


@inline
def random_below(state: I64, bound: int) -> int:
    return multiply_high(random_word(state), bound)


@inline
def random_float(state: I64) -> float:
    """Uniform on [0, 1)."""
    return shift_right(random_word(state), 11) * 2.0**-53
