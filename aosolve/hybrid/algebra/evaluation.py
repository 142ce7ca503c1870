"""The numerical value of expressions at many points at once."""

import math
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import lru_cache, reduce

import numpy as np

from aosolve.arrays import F64, I64
from aosolve.hybrid.algebra import logarithms, quadrature
from aosolve.hybrid.algebra.expressions import Expr, Rational, summands, unsigned, walk
from aosolve.hybrid.algebra.interpolation import WORTHWHILE, interpolate
from aosolve.hybrid.algebra.landmarks import (
    LEVELS,
    arrange,
    bisect,
    crossings,
    cuts,
    from_singular_ends,
    landmarks,
    moderate,
    scanning_grid,
)
from aosolve.hybrid.algebra.logarithms import EPSILON, LOG_SQRT_2PI, Logged
from aosolve.hybrid.algebra.quadrature import Cuts
from aosolve.hybrid.errors import Refusal

MAX_NESTING = 3
BATCH = 128  # integrals computed together; it bounds the memory that nesting takes


class Points:
    """Values for the free symbols, as arrays of one length. Use it under `np.errstate(all="ignore")`."""

    def __init__(self, symbols: Mapping[str, F64]) -> None:
        self.symbols = symbols
        self._values: dict[Expr, F64] = {}
        self._logs: dict[Expr, Logged] = {}

    def value(self, e: Expr) -> F64:
        if e not in self._values:
            self._values[e] = np.asarray(self._value(e), np.float64)
        return self._values[e]

    def logged(self, e: Expr) -> Logged:
        if e not in self._logs:
            self._logs[e] = Logged(*map(np.asarray, self._logged(e)))
        return self._logs[e]

    def _value(self, e: Expr) -> F64 | float:
        match e.op:
            case "symbol":
                return self.symbols[e.name]
            case "sum":
                return sum((_float(q) * self.value(term) for term, q in e.pairs()), 0.0)
            case "product" if moderate(e):
                return math.prod((_raised(self.value(base), q) for base, q in e.pairs()), start=1.0)
            case "pi" | "inf" | "undefined":
                return {"pi": math.pi, "inf": math.inf, "undefined": math.nan}[e.op]
            case "log":
                inner = self.logged(e.args[0])
                return np.where(inner.sign < 0, np.nan, inner.log)
            case "abs":
                return np.abs(self.value(e.args[0]))
            case "step":
                inner = self.logged(e.args[0])
                return ((inner.sign > 0) & (inner.log > -np.inf)).astype(np.float64)
            case "lgamma":
                return logarithms.log_gamma(self.value(e.args[0]))
            case "root":
                return self._root(e)
        return self.logged(e).values()

    def _logged(self, e: Expr) -> Logged:
        match e.op:
            case "sum" if len(e.args) == 1 or (e.args and not (e.free and moderate(e))):
                largest = Fraction(max(map(unsigned, e.numbers)))  # taken out, so that a - b is formed without rounding
                terms = [_scaled(self.logged(term), q / largest) for term, q in e.pairs()]
                return _scaled(terms[0] if len(terms) == 1 else logarithms.total(terms), largest)
            case "product":
                return logarithms.product([(self.logged(base), float(q)) for base, q in e.pairs()])
            case "exp":
                size = sum(np.abs(_float(q) * self.value(term)) for term, q in summands(e.args[0]))
                exponent = self.value(e.args[0])  # what cancels in it is lost from the result
                return Logged(exponent, np.array(1.0), EPSILON * (1 + 2 * np.fmax(size - np.abs(exponent), 0)))
            case "logistic":
                return Logged.positive(-np.logaddexp(0, -self.value(e.args[0])))
            case "phi":
                return Logged.positive(logarithms.log_phi(self.value(e.args[0])))
            case "gauss":
                u, variance = map(self.value, e.args)
                square, log_variance = u * u / variance, np.log(variance)
                if (beyond := np.abs(log_variance) > 700).any():  # the variance has left the range of floats
                    log_variance = np.where(beyond, self.logged(e.args[1]).log, log_variance)
                    square = np.where(beyond, np.exp(2 * self.logged(e.args[0]).log - log_variance), square)
                return Logged.positive(-square / 2 - (log_variance / 2 + LOG_SQRT_2PI))
            case "abs":
                inner = self.logged(e.args[0])
                return inner._replace(sign=np.abs(inner.sign))
            case "integral" if (moved := from_singular_ends(e)) is not e:
                return self.logged(moved)
            case "integral" if len(e.free) == 1 and self.symbols[name := min(e.free)].size > WORTHWHILE:
                return interpolate(lambda x: Points({name: x})._integral(e), self.symbols[name])
            case "integral":
                return self._integral(e) if e.free else _constant_integral(e)
        return Logged.of(self.value(e))

    def _rows(self, e: Expr) -> tuple[int, dict[str, F64]]:
        count = max((self.symbols[name].size for name in e.free), default=1)
        return count, {name: np.broadcast_to(self.symbols[name], count) for name in e.free}

    def _root(self, e: Expr) -> F64:
        count, symbols = self._rows(e)
        low, high = (np.broadcast_to(np.clip(self.value(end), -1e60, 1e60), count) for end in e.args[1:])

        def body(rows: I64, t: F64) -> F64:
            return Points({**{name: column[rows] for name, column in symbols.items()}, e.name: t}).value(e.args[0])

        found = bisect(body, low, high)
        return found if e.free else found[0]

    def _integral(self, e: Expr) -> Logged:
        if nesting(e) > MAX_NESTING:
            raise Refusal("too-many-integrals", f"{nesting(e)} integrals with no closed form nest; 3 are allowed")
        count, symbols = self._rows(e)
        batches = [
            quadrature.integrate(*Points({k: v[first : first + BATCH] for k, v in symbols.items()}).prepare(e))
            for first in range(0, max(count, 1), BATCH)
        ]
        return Logged(*(np.concatenate(parts)[:count] for parts in zip(*batches)))

    def prepare(self, e: Expr) -> tuple[quadrature.Integrand, Cuts]:
        """An integral in the form that quadrature takes, once for each point."""
        count, symbols = self._rows(e)
        body, x = e.args[0], e.name

        def at(owner: I64, t: F64) -> Points:
            return Points({**{name: column[owner] for name, column in symbols.items()}, x: t})

        def along(u: Expr) -> Callable[[I64, F64], F64]:
            return lambda owner, t: at(owner, t).value(u)

        def column(part: Expr) -> F64:
            return np.broadcast_to(self.value(part), count)[:, None]

        low = column(e.args[1])
        high = np.maximum(low, column(e.args[2]))
        plain, curved, singular = landmarks(body, x, e.free)
        marks, poles = [low, high], [low, high] * singular
        for kind, slope, offset, width in plain:
            marks.append((np.array(LEVELS[kind]) * column(width) - column(offset)) / column(slope))
            poles += marks[-1:] * (kind == "pole")
        grid = scanning_grid(arrange(marks, low, high)) if curved else low
        for kind, argument, derived in curved:
            turns = low[:, :0] if derived is None else crossings(along(derived), [0.0], grid)
            finer = np.concatenate([grid, np.where(np.isnan(turns), grid[:, :1], turns)], axis=1)
            marks += [turns, crossings(along(argument), LEVELS[kind], np.sort(finer))]
            poles += marks[-1:] * (kind == "pole")
        return lambda owner, t: at(owner, t).logged(body), cuts(arrange(marks, low, high), poles)


def constant(e: Expr) -> Logged:
    """The value of an expression with no free symbol."""
    with np.errstate(all="ignore"):
        return Points({}).logged(e)


def approximate(e: Expr) -> float:
    with np.errstate(all="ignore"):
        return float(Points({}).value(e))


def _raised(base: F64, q: Rational) -> F64:
    """Small whole powers by multiplication, which is many times faster."""
    return base ** float(q) if q % 1 else reduce(np.multiply, [base if q > 0 else 1 / base] * abs(int(q)))


def _scaled(value: Logged, q: Rational) -> Logged:
    size = _float(unsigned(q))
    shift = math.log(size) if 1e-300 < size < 1e300 else math.log(abs(q.numerator)) - math.log(q.denominator)
    return Logged(value.log + shift, value.sign if q > 0 else -value.sign, value.error)


def _float(q: Rational) -> float:
    try:
        return float(q)
    except OverflowError:
        return math.inf if q > 0 else -math.inf


@lru_cache(4096)
def _constant_integral(e: Expr) -> Logged:
    return Logged(*(part[0] for part in Points({})._integral(e)))


@lru_cache(1 << 14)
def nesting(e: Expr) -> int:
    """How many quadratures deep it is. An integral with no free symbol is computed once, and so starts afresh."""
    if not e.depth:
        return 0
    return (e.op == "integral") + max((nesting(arg) for arg in e.args if arg.free), default=0)


def has_integral(e: Expr) -> bool:
    return e.depth > 0 and any(node.op == "integral" for node in walk(e, into_binders=True))
