"""What a component is worth: its weight, its gate in the circuit, and its number of solutions, in a stretch of words.

A count that was not asked for starts as zero, and so stays empty. Where no circuit is kept, the gate is 1.
"""

from typing import NamedTuple

from aosolve.arrays import I64, U8, Gate
from aosolve.core import circuit
from aosolve.core.circuit import FIRST_LITERAL, Circuit, Term
from aosolve.core.query import Task
from aosolve.jit import inline, routine
from aosolve.jit.bits import quotient
from aosolve.jit.records import Record, items, overlay, place
from aosolve.learn.formula import WeightedFormula, Weights
from aosolve.numbers import limbs, wide
from aosolve.numbers.weight import Weight

NOTHING, UNIT = (0.0, 0, 0), (1.0, 0, 1)


class Head(Record):
    mantissa: float
    exponent: int
    gate: Gate
    length: int  # of the count, whose digits follow


DIGITS, GATE = items(Head), place(Head, "gate")


@inline
def _head(value: I64) -> Head:
    return overlay(Head, value, 0)


class Goal(NamedTuple):
    weights: Weights
    shown: U8
    circuit: Circuit
    weighted: bool
    counted: bool
    maximising: bool
    recording: bool  # marginals, samples and the best assignment are read from the circuit

    @staticmethod
    def of(formula: WeightedFormula) -> "Goal":
        recording = formula.task not in (Task.SUM, Task.COUNT)
        gates = Circuit.of(2 * formula.variables * recording)
        maximising = formula.task is Task.MAXIMUM
        return Goal(formula.weights, formula.shown, gates, formula.weighted, formula.counted, maximising, recording)


@inline
def of_literal(goal: Goal, literal: int) -> Term:
    gate = FIRST_LITERAL + literal if goal.recording else 1
    return goal.weights.mantissa[literal], goal.weights.exponent[literal], gate


@inline
def times(goal: Goal, a: Term, b: Term) -> Term:
    mantissa, exponent = wide.multiply(a[0], a[1], b[0], b[1])
    return mantissa, exponent, circuit.times(goal.circuit, a[2], b[2])


@inline
def plus(goal: Goal, a: Term, b: Term) -> Term:
    if goal.maximising or a[0] == 0 or b[0] == 0:
        return b if a[0] == 0 or wide.less(a[0], a[1], b[0], b[1]) else a
    return circuit.plus(goal.circuit, a, b)


@inline
def room(variables: int) -> int:
    """Enough words for the value of any component of this size."""
    return DIGITS + quotient(variables, limbs.LIMB_BITS) + 3


@inline
def size(value: I64) -> int:
    return DIGITS + _head(value).length


@inline
def _term(value: I64) -> Term:
    return _head(value).mantissa, _head(value).exponent, _head(value).gate


@inline
def is_zero(value: I64) -> bool:
    return _head(value).mantissa == 0


@inline
def is_unbeatable(goal: Goal, value: I64) -> bool:
    return goal.maximising and not wide.less(_head(value).mantissa, _head(value).exponent, 1.0, 0)


@inline
def _put_term(value: I64, term: Term) -> None:
    _head(value).mantissa, _head(value).exponent, _head(value).gate = term


@inline
def put(value: I64, term: Term, count: int, doublings: int) -> None:
    """The number of solutions is count × 2**doublings. The count is below 2**31, and at most 1 if it is doubled."""
    zeros = quotient(doublings, limbs.LIMB_BITS)
    _put_term(value, term)
    for k in range(zeros):
        value[DIGITS + k] = 0
    _head(value).length, value[DIGITS + zeros] = (
        (zeros + 1) * (count != 0),
        count << (doublings - zeros * limbs.LIMB_BITS),
    )


@inline
def put_small(value: I64, term: Term, count: int) -> None:
    _put_term(value, term)
    _head(value).length = limbs.assign(value[DIGITS:], count)


@routine
def add(goal: Goal, total: I64, other: I64) -> None:
    _put_term(total, plus(goal, _term(total), _term(other)))
    _head(total).length = limbs.add(total[DIGITS:], total[DIGITS : size(total)], other[DIGITS : size(other)])


@routine
def multiply(goal: Goal, product: I64, factor: I64, scratch: I64) -> None:
    _put_term(product, times(goal, _term(product), _term(factor)))
    _head(product).length = limbs.multiply(scratch, factor[DIGITS : size(factor)], product[DIGITS : size(product)])
    for k in range(_head(product).length):
        product[DIGITS + k] = scratch[k]


def write(value: I64, weight: Weight, count: int) -> None:
    digits = [count >> low & limbs.LIMB_MASK for low in range(0, count.bit_length(), limbs.LIMB_BITS)]
    _put_term(value, (weight.mantissa, weight.exponent, bool(weight)))
    _head(value).length, value[DIGITS : DIGITS + len(digits)] = len(digits), digits


def read(value: I64) -> tuple[Weight, int, int]:
    """The weight, the gate and the count."""
    weight = Weight(_head(value).mantissa, _head(value).exponent)
    return weight, int(_head(value).gate), limbs.to_int(value[DIGITS : size(value)])
