"""The value of a small component by elimination, and how large a component is worth the try."""

from typing import NamedTuple

from aosolve.arrays import I64
from aosolve.jit import inline, routine
from aosolve.jit.bits import trailing_zeros
from aosolve.jit.records import Record
from aosolve.learn import values
from aosolve.learn.small import buckets as elimination
from aosolve.learn.small import ordering
from aosolve.learn.small.buckets import LANE_COLUMNS, NONE, Buckets
from aosolve.learn.small.formula import MOST_VARIABLES, SmallFormula, resolve_hidden
from aosolve.learn.small.ordering import Order
from aosolve.learn.tuning import Tuning
from aosolve.learn.values import Goal
from aosolve.numbers import wide

LEAST_TERM, EXACT = 2.0**-1000, 2.0**53
LEAST_REACH, NEAR_REACH, REACH_STEP = 8, 3, 0.1


class Reach(Record):
    variables: float  # of the largest component that is tried. It follows the size at which tries begin to fail


class Small(NamedTuple):
    formula: SmallFormula
    order: Order
    buckets: Buckets
    reach: Reach
    tuning: Tuning

    @staticmethod
    def empty(n: int, tuning: Tuning) -> "Small":
        reach = Reach(variables=MOST_VARIABLES if tuning.widest else 0)
        return Small(
            SmallFormula.empty(n), Order.empty(), Buckets.empty(max(tuning.widest, LANE_COLUMNS)), reach, tuning
        )


@inline
def note(small: Small, variables: int, has_value: bool) -> None:
    reach = small.reach
    if not has_value:
        reach.variables = max(reach.variables - REACH_STEP, LEAST_REACH)
    elif variables + NEAR_REACH > reach.variables:
        reach.variables = min(reach.variables + REACH_STEP, MOST_VARIABLES)


@routine
def evaluate(small: Small, goal: Goal, value: I64) -> bool:
    """Of the formula that was loaded. False if it is too wide, is beyond plain floats, or has no solution."""
    formula, order, buckets, tuning = small.formula, small.order, small.buckets, small.tuning
    resolve_hidden(formula, tuning.growth)
    columns = formula.extent.columns
    places = ordering.find(order, formula, tuning.widest, tuning.entries * columns)
    last = NONE if places < 0 else elimination.lay_out(buckets, formula, order, places)
    if last == NONE:
        return False
    count, mantissa, exponent = 0.0, 1.0, 0
    if goal.counted:
        for k in range(2 * columns):
            buckets.weights[k] = 1.0
        count = elimination.total(buckets, formula, order, places, last)
        if count == 0 or count >= EXACT:
            return False
    if goal.weighted:
        mantissa, exponent = _scale_weights(small, goal)
        share, shift = wide.widen(elimination.total(buckets, formula, order, places, last), 0)
        mantissa, exponent = wide.multiply(mantissa, exponent, share, shift)
    values.put_small(value, (mantissa, exponent, 1), int(count))
    return mantissa != 0


@inline
def _scale_weights(small: Small, goal: Goal) -> tuple[float, int]:
    """Divide each column's weights by their sum. Returns the product of the sums, or zero if a term might underflow."""
    mantissas, exponents = goal.weights
    rest, mantissa, exponent, least = small.formula.extent.present ^ small.formula.extent.hidden, 1.0, 0, 1.0
    while rest:
        column, rest = trailing_zeros(rest), rest & (rest - 1)
        literal = 2 * small.formula.variable[column]
        both = mantissas[literal] + mantissas[literal + 1]
        off, on = mantissas[literal] / both, mantissas[literal + 1] / both
        small.buckets.weights[2 * column], small.buckets.weights[2 * column + 1] = off, on
        least *= min(off, on) * (exponents[literal] == exponents[literal + 1])
        mantissa, exponent = wide.multiply(mantissa, exponent, both, exponents[literal])
    return mantissa * (least > LEAST_TERM), exponent
