import sys
from decimal import Decimal
from fractions import Fraction

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from aosolve.numbers import limbs, wide
from aosolve.numbers.weight import Weight, digits

import oracle

pairs = st.tuples(st.floats(0, 1e300), st.integers(-3000, 3000) | st.integers(-3, 3))


def exact(mantissa, exponent):
    return Fraction(mantissa) * Fraction(2) ** exponent


@given(pairs, pairs)
def test_weights_and_wide_floats_keep_their_precision_at_any_magnitude(a, b):
    x, y, wide_pair = exact(*a), exact(*b), (*wide.widen(*a), *wide.widen(*b))
    for total in (Weight(*a) + Weight(*b), Weight(*wide.add(*wide_pair))):
        assert oracle.same_weight(total, x + y)
    for product in (Weight(*a) * Weight(*b), Weight(*wide.multiply(*wide_pair))):
        assert oracle.same_weight(product, x * y)
    assert (Weight(*a) < Weight(*b)) == wide.less(*wide_pair) == (x < y)
    assert abs(Fraction(Decimal(str(Weight(*a)))) - x) <= x / 10**14


@given(st.integers(0, 2**62), st.integers(0, 2**62))
def test_limbs_are_exact(a, b):
    x, y, result = np.zeros((3, 8), np.int32)
    x, y = x[: limbs.assign(x, a)], y[: limbs.assign(y, b)]
    assert limbs.to_int(result[: limbs.add(result, x, y)]) == a + b
    assert limbs.to_int(result[: limbs.multiply(result, x, y)]) == a * b


def test_a_count_prints_past_pythons_limit_on_digits():
    assert 30_000 > sys.get_int_max_str_digits() > 0
    assert digits(10**30_000 + 7) == "1" + "0" * 29_999 + "7"


def test_a_weight_compares_and_prints_as_a_number():
    tiny, huge = Weight(1, -5000), Weight(1, 5000)
    assert Weight(0) == 0 != tiny and 0 < tiny < 1e-300 and 10**400 < huge == 2**5000 and Weight(0) > -1
    assert (f"{Weight(0.25):.1%}", f"{tiny:.2e}", f"{Weight(3)}") == ("25.0%", "7.08e-1506", "3")
