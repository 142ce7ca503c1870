"""What a component is worth: its weight and its number of solutions, side by side in a stretch of words.

A count that was not asked for starts as zero, and so stays empty.
"""

from aosolve.arrays import I64
from aosolve.jit import inline, routine
from aosolve.jit.bits import float_from_bits, float_to_bits, quotient
from aosolve.numbers import limbs, wide
from aosolve.numbers.weight import Weight

MANTISSA, EXPONENT, LENGTH, DIGITS = range(4)


@inline
def room(variables: int) -> int:
    """Enough words for the value of any component of this size."""
    return DIGITS + quotient(variables, limbs.LIMB_BITS) + 3


@inline
def size(value: I64) -> int:
    return DIGITS + value[LENGTH]


@inline
def put(value: I64, mantissa: float, exponent: int, count: int) -> None:
    """The count is below 2**31."""
    value[MANTISSA], value[EXPONENT] = float_to_bits(mantissa), exponent
    value[LENGTH], value[DIGITS] = count != 0, count


@inline
def put_power(value: I64, mantissa: float, exponent: int, doublings: int) -> None:
    """The count is 2**doublings."""
    zeros = quotient(doublings, limbs.LIMB_BITS)
    put(value, mantissa, exponent, 0)
    for k in range(zeros):
        value[DIGITS + k] = 0
    value[LENGTH], value[DIGITS + zeros] = zeros + 1, 1 << (doublings - zeros * limbs.LIMB_BITS)


@routine
def add(total: I64, term: I64) -> None:
    mantissa, total[EXPONENT] = wide.add(
        float_from_bits(total[MANTISSA]), total[EXPONENT], float_from_bits(term[MANTISSA]), term[EXPONENT]
    )
    total[MANTISSA] = float_to_bits(mantissa)
    total[LENGTH] = limbs.add(total[DIGITS:], total[DIGITS : size(total)], term[DIGITS : size(term)])


@routine
def multiply(product: I64, factor: I64, scratch: I64) -> None:
    mantissa, product[EXPONENT] = wide.multiply(
        float_from_bits(product[MANTISSA]), product[EXPONENT], float_from_bits(factor[MANTISSA]), factor[EXPONENT]
    )
    product[MANTISSA] = float_to_bits(mantissa)
    product[LENGTH] = limbs.multiply(scratch, factor[DIGITS : size(factor)], product[DIGITS : size(product)])
    for k in range(product[LENGTH]):
        product[DIGITS + k] = scratch[k]


def write(value: I64, weight: Weight, count: int) -> None:
    digits = [count >> place & limbs.LIMB_MASK for place in range(0, count.bit_length(), limbs.LIMB_BITS)]
    value[: DIGITS + len(digits)] = float_to_bits(weight.mantissa), weight.exponent, len(digits), *digits


def read(value: I64) -> tuple[Weight, int]:
    weight = Weight(float_from_bits(int(value[MANTISSA])), value[EXPONENT])
    return weight, limbs.to_int(value[DIGITS : size(value)])
