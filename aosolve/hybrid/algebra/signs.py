"""What can be proved about the sign of an expression: by intervals, and by arithmetic to many digits."""

import decimal
import math
import zlib
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from aosolve.hybrid.algebra.evaluation import Points, approximate, constant, has_integral
from aosolve.hybrid.algebra.expressions import (
    INF,
    POSITIVE_FUNCTIONS,
    ZERO,
    Expr,
    Rational,
    never_negative,
    rational,
    rebuild,
    replace,
    summands,
    unsigned,
    walk,
)
from aosolve.hybrid.algebra.polynomials import derivative, expand, real_roots

Real: TypeAlias = Rational | float
Interval: TypeAlias = tuple[Real, Real]  # closed
Ranges: TypeAlias = Mapping[str, Interval]  # a symbol that is not listed may be any real
LINE: Interval = (-math.inf, math.inf)
DIGITS = 60

_INCREASING: dict[str, tuple[Callable[[float], float], Interval]] = {  # with each function's image
    "exp": (lambda u: math.exp(min(u, 700)) if u < math.inf and u < 700 else math.inf, (0, math.inf)),
    "log": (lambda u: math.log(u) if u > 0 else -math.inf, LINE),
    "logistic": (lambda u: 1 / (1 + math.exp(min(-u, 700))) if u > -700 else 0, (0, 1)),
    "phi": (lambda u: math.erfc(-u / math.sqrt(2)) / 2, (0, 1)),
}


def bounds(e: Expr, ranges: Ranges) -> Interval:
    """An interval that holds e wherever it is defined. Rational arithmetic is exact; the rest is rounded outward."""
    if e.op == "symbol":
        return ranges.get(e.name, LINE)
    if e.op == "sum":
        ends = [times(bounds(term, ranges), (q, q)) for term, q in e.pairs()]
        return _total([low for low, _ in ends], -math.inf), _total([high for _, high in ends], math.inf)
    if e.op == "product":
        result: Interval = (1, 1)
        for base, q in e.pairs():
            result = times(result, _power(bounds(base, ranges), q))
        return result
    if not e.free and not has_integral(e) and math.isfinite(value := approximate(e)):
        low, high = _outward(value, value)
        return max(low, 0) if never_negative(e) else low, high
    if e.op in _INCREASING:
        function, (least, most) = _INCREASING[e.op]
        low, high = _outward(*(function(_clipped(end)) for end in bounds(e.args[0], ranges)))
        return min(max(low, least), 10**300), min(high, most)
    if e.op == "abs":
        return _absolute(bounds(e.args[0], ranges))
    if e.op == "root":
        return bounds(e.args[1], ranges)[0], bounds(e.args[2], ranges)[1]
    if e is INF:
        return math.inf, math.inf
    return (0, 1) if e.op == "step" else (0, math.inf) if never_negative(e) else LINE


def _clipped(end: Real) -> float:
    return math.inf if end > 10**300 else -math.inf if end < -(10**300) else float(end)


def _total(ends: list[Real], unknown: float) -> Real:
    infinite = [end for end in ends if isinstance(end, float)]  # every finite end is rational
    return sum(ends) if not infinite else unknown if unknown in infinite else -unknown


def _outward(low: float, high: float) -> Interval:
    def widen(end: float, side: int) -> Real:
        if math.isinf(end) or (end == 0 and side < 0):
            return end or 0
        return Fraction(end + side * (abs(end) * 1e-12 + 1e-300))

    return widen(low, -1), widen(high, 1)


def times(a: Interval, b: Interval) -> Interval:
    def product(u: Real, v: Real) -> Real:
        if u and v and (isinstance(u, float) or isinstance(v, float)):
            return math.inf if (u > 0) == (v > 0) else -math.inf
        return u * v if u and v else 0

    products = [product(u, v) for u in a for v in (b if b[0] is not b[1] else b[:1])]
    return _short(min(products), 0), _short(max(products), 1)


def _short(end: Real, upper: int) -> Real:
    """Rounded outward once it is long, since each nested product would double its digits."""
    if isinstance(end, float) or end.numerator.bit_length() + end.denominator.bit_length() < 1000:
        return end
    if abs(rough := _clipped(end)) == math.inf:
        return rough if (end > 0) == upper else 10**100 if end > 0 else -(10**100)
    return _outward(rough, rough)[upper] if rough else Fraction(2 * upper - 1, 10**100) * ((end > 0) == upper)


def _absolute(ends: Interval) -> Interval:
    return max(ends[0], -ends[1], 0), max(-ends[0], ends[1])


def _power(ends: Interval, q: Rational) -> Interval:
    if q == 1:
        return ends
    low, high = (max(ends[0], 0), max(ends[1], 0)) if q % 1 else ends if q % 2 else _absolute(ends)
    if q < 0:
        if low < 0 < high or low == high == 0:
            return LINE
        low, high = _reciprocal(high, -math.inf), _reciprocal(low, math.inf)
    if q % 1 == 0 and unsigned(q) <= 64:
        return low ** abs(int(q)), high ** abs(int(q))
    with np.errstate(all="ignore"):
        rough = _outward(*(np.array([_clipped(low), _clipped(high)]) ** float(unsigned(q))).tolist())
    return low if low == 1 else min(max(rough[0], 0) if low >= 0 else rough[0], 10**300), 1 if high == 1 else rough[1]


def _reciprocal(end: Real, at_zero: float) -> Real:
    return at_zero if end == 0 else 0 if isinstance(end, float) else 1 / Fraction(end)


def weak_sign(e: Expr, ranges: Ranges) -> int:
    """1 if e is never negative, -1 if it is never positive, and 0 if it is zero or neither is proved."""
    if not e.free:
        return sign(e) or 0
    low, high = bounds(e, ranges)
    return 1 if low >= 0 and high > 0 else -1 if high <= 0 and low < 0 else 0


def positive(e: Expr, ranges: Ranges) -> bool:
    """Whether e is proved to be above zero wherever it is defined."""
    if e.op in POSITIVE_FUNCTIONS or (e.op == "integral" and positive(e.args[0], ranges)):
        return True
    if e.op == "product" and all(positive(base, ranges) for base in e.args):
        return True
    never_below = e.op == "sum" and all(bounds(term * q, ranges)[0] >= 0 for term, q in e.pairs())
    if never_below and any(q > 0 and positive(term, ranges) for term, q in e.pairs()):
        return True
    return bounds(e, ranges)[0] > 0 if e.free else sign(e) == 1


def without_abs(e: Expr, ranges: Ranges) -> Expr:
    """With each absolute value removed whose argument keeps its sign within the ranges."""
    for node in walk(e):
        if node.op == "abs" and node.free and (side := weak_sign(node.args[0], ranges)):
            return without_abs(replace(e, node, node.args[0] * side), ranges)
    return e


@lru_cache(1 << 14)
def sign(e: Expr) -> int | None:
    """Of a constant; None if it is undefined."""
    if (q := rational(e)) is not None:
        return (q > 0) - (q < 0)
    value = constant(e)
    if math.isnan(value.log):
        return None
    if value.error > 1e-3 and (found := _precise_sign(e, {})) is not None:
        return found
    return 0 if value.error >= 1 else int(value.sign)


@lru_cache(1024)
def exact_roots(e: Expr) -> Expr:
    """With each constant `root` that is a rational number or a surd written as one."""
    if not e.depth or e.op == "integral":
        return e
    if e.op != "root":
        return rebuild(e, exact_roots)
    for root in () if e.free else real_roots(e.args[0], e.name) or ():
        if not root.depth and approximate(e.args[1]) <= approximate(root) <= approximate(e.args[2]):
            return root
    return e


@lru_cache(1 << 14)
def vanishes(e: Expr) -> bool:
    """Whether e is zero for all values of its symbols.

    Expansion settles it for polynomials. Other functions here are analytic, so one that is zero to 60 digits at
    seeded points is zero throughout.
    """
    if e.op != "sum" or len(e.args) < 2 or all(term.op == "symbol" or not term.args for term in e.args):
        return e is ZERO
    if has_integral(e):
        return expand(e) is ZERO
    symbols = {name: _probes(name) for name in e.free}
    with np.errstate(all="ignore"):
        points = Points(symbols)
        size = sum(np.abs(float(q) * points.value(term)) for term, q in summands(e))
        usable = np.flatnonzero(np.isfinite(size) & (size > 1e-100))
        if not len(usable) or np.median(np.abs(np.atleast_1d(points.value(e) / size))[usable]) > 1e-9:
            return False
    signs = (_precise_sign(e, {name: float(column[k]) for name, column in symbols.items()}) for k in usable[:6])
    return not any(signs)


def _probes(name: str) -> np.ndarray:
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    return rng.choice([-1, 1, 1], 64) * np.exp(rng.normal(size=64) * np.linspace(0.3, 5, 64))


def _precise_sign(e: Expr, at: dict[str, float]) -> int | None:
    """None where the expression is undefined, or has a function that `decimal` lacks."""
    with decimal.localcontext(prec=DIGITS + 20, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN):
        try:
            point = {name: decimal.Decimal(value) for name, value in at.items()}
            terms = [_decimal(q) * _precise(term, point) for term, q in summands(e)]
        except (decimal.DecimalException, NotImplementedError):
            return None
        total = sum(terms)
        return 0 if abs(total) * 10**DIGITS <= sum(map(abs, terms)) else 1 if total > 0 else -1


def _decimal(q: Rational) -> decimal.Decimal:
    return decimal.Decimal(q.numerator) / q.denominator


def _precise(e: Expr, at: dict[str, decimal.Decimal]) -> decimal.Decimal:
    one = decimal.Decimal(1)
    match e.op:
        case "symbol":
            return at[e.name]
        case "sum":
            return sum((_decimal(q) * _precise(term, at) for term, q in e.pairs()), one - one)
        case "product":
            return math.prod((_precise(base, at) ** _decimal(q) for base, q in e.pairs()), start=one)
        case "exp":
            return _precise(e.args[0], at).exp()
        case "log":
            return _precise(e.args[0], at).ln()
        case "abs":
            return abs(_precise(e.args[0], at))
        case "logistic":
            return 1 / (1 + (-_precise(e.args[0], at)).exp())
        case "root":
            with np.errstate(all="ignore"):
                start = Points({name: np.array([float(value)]) for name, value in at.items()}).value(e)
            t, newton = decimal.Decimal(start.item()), e.args[0] / derivative(e.args[0], e.name)
            for _ in range(4):
                if _precise(e.args[0], {**at, e.name: t}):
                    t -= _precise(newton, {**at, e.name: t})
            return t
    raise NotImplementedError
